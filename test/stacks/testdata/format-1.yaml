# A stack as format version 1 stores it. Never edit this: a new format gets a file of its own.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kdeploy-stack-6facaf85bbc9f469e492
  labels:
    kdeploy/lease: "true"
  annotations:
    kdeploy/record: '{"version":1,"selector":"app=shop,branch=login","labels":{"app":"shop","branch":"login","team":"a"},"kinds":["ConfigMap"],"revision":"3f2a9c1","result":"success","time":"2025-01-01T12:00:00Z","ttlSeconds":604800,"expires":"2025-01-08T12:00:00Z"}'
spec:
  acquireTime: "2025-01-01T11:59:58.000000Z"
  renewTime: "2025-01-01T12:00:00.000000Z"
  leaseDurationSeconds: 15
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: login-settings
  labels:
    app: shop
    branch: login
    team: a
  annotations:
    kdeploy/stack: app=shop,branch=login
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","data":{"level":"info"},"kind":"ConfigMap","metadata":{"annotations":{},"labels":{"app":"shop","branch":"login","team":"a"},"name":"login-settings","namespace":"staging"}}
data:
  level: info
