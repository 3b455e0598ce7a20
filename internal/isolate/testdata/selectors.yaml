# A selector is narrowed where it means this input's pods.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}
  template:
    metadata: {labels: {app: db}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: shared-cache}}
          - {labelSelector: {matchLabels: {app: db}}, namespaces: [other]}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: db}}}}]
---
apiVersion: v1
kind: Service
metadata: {name: leader, labels: {scrape: "yes"}}
spec: {clusterIP: None, selector: {app: db, role: master}}
---
apiVersion: v1
kind: Service
metadata: {name: first}
spec: {clusterIP: None, selector: {statefulset.kubernetes.io/pod-name: db-0}}
---
apiVersion: v1
kind: Service
metadata: {name: of-the-shared-stack}
spec: {clusterIP: None, selector: {app: cache, branch: main}}
---
apiVersion: v1
kind: Service
metadata: {name: narrow-already}
spec: {clusterIP: None, selector: {app: db, branch: login}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: all}
spec: {selector: {}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: metrics}
spec: {selector: {matchLabels: {scrape: "yes"}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db, namespace: shop}
spec:
  ingress:
  - from:
    - podSelector: {matchLabels: {app: db}}
    - podSelector: {}
    - podSelector: {matchLabels: {app: prometheus}}
    - {podSelector: {matchLabels: {app: db}}, namespaceSelector: {}}
    - {podSelector: {matchLabels: {app: db}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}
    - podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [test]}]}
