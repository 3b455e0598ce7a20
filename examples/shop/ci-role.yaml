# The ServiceAccount that CI deploys with. An administrator applies this once:
#   kubectl -n staging apply -f ci-role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ci
rules:
  # The kinds in the templates. Add yours here, with watch if they take time to become ready.
  # A StatefulSet with volumeClaimTemplates also needs get, list and delete on persistentvolumeclaims.
  - apiGroups: [""]
    resources: [configmaps, podtemplates, secrets, services]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  # The migration is made anew by each deploy. A Job that is not a task needs patch too.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # Each stack's lock and expiry.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
  # To fail a bad rollout early, and say why.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # `kdeploy restart` looks for these too.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # To start a Pod with `kdeploy run`, and prune it afterwards.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ci
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ci
subjects:
  - kind: ServiceAccount
    name: ci
