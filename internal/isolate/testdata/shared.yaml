# Shared objects stay, and so do references to them and selectors of their pods.
# --share sts/db
# --share services/db
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: shop, tier: db}}
  template: {metadata: {labels: {app: shop, tier: db}}, spec: {containers: [{name: db}]}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {type: NodePort, selector: {tier: db}, ports: [{port: 5432, nodePort: 30432}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: vacuum, annotations: {kdeploy/lifecycle: shared}}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, args: ["db:5432"]}]}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {tier: web}}
  template: {metadata: {labels: {tier: web}}, spec: {containers: [{name: a, args: [db-0.db], envFrom: [{secretRef: {name: keys}}]}]}}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: keys, annotations: {kdeploy/lifecycle: shared}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec: {podSelector: {}, egress: [{to: [{podSelector: {matchLabels: {tier: db}}}]}]}
