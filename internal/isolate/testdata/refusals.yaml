# Every problem is reported in one pass.
# --share Secret/wbe
# --share Secret/tls
# --release-name login
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web, branch: main}}
  template: {metadata: {labels: {app: web, branch: main}}}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {kdeploy/lifecycle: shared}}
spec: {selector: {app: web}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: common, annotations: {kdeploy/lifecycle: shared}}
spec: {template: {spec: {imagePullSecrets: [{name: web}]}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: example.co.uk}, {host: "*.example.com"}, {host: shop.local}]}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
spec: {secretName: tls}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: strict}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: elsewhere, namespace: shop, annotations: {sealedsecrets.bitnami.com/namespace-wide: "true"}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {volumeName: disk}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w, annotations: {kdeploy/references: spec.a}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twin, namespace: a}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twin, namespace: b}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
# chart
---
apiVersion: v1
kind: ConfigMap
metadata: {name: login-notes}
---
apiVersion: v1
kind: Secret
metadata: {name: login-tls}
