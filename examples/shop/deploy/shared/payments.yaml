# Another name for a service outside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: payments
  labels:
    shared-resource: "true"
spec:
  type: ExternalName
  externalName: sandbox.payments.example.com
