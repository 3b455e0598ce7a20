# Manifests with no namespace were written for "default", and pods with no ServiceAccount use "default".
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
---
apiVersion: v1
kind: Service
metadata: {name: api}
---
apiVersion: v1
kind: Service
metadata: {name: old-api}
spec: {type: ExternalName, externalName: api.default.svc.cluster.local}
---
apiVersion: v1
kind: Service
metadata: {name: mail}
spec: {type: ExternalName, externalName: mail.default.svc.cluster.local}
---
apiVersion: v1
kind: Endpoints
metadata: {name: api}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: api-1, labels: {kubernetes.io/service-name: api}}
---
apiVersion: v1
kind: Pod
metadata: {name: task}
spec: {containers: [{name: a, env: [{name: API, value: "http://api.default.svc"}, {name: SMTP_HOST, value: mail}]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: task}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
