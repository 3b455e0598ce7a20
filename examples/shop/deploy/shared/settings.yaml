# Every branch reads these, and none owns them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels:
    shared-resource: "true"
data:
  CURRENCY: EUR
  PAYMENTS_HOST: payments
