# Operators' kinds, and the Secrets that their controllers make.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ca}
spec: {ca: {secretName: root}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
spec:
  secretName: web-tls
  issuerRef: {name: ca}
  commonName: shop.example.com
  dnsNames: [shop.example.com, "*.example.com", web, web.staging, web.staging.svc, web.staging.svc.cluster.local]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: keys}
spec: {secretStoreRef: {name: vault, kind: ClusterSecretStore}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: more}
spec: {secretStoreRef: {name: vault}, target: {name: tokens}}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: sealed, annotations: {sealedsecrets.bitnami.com/namespace-wide: "true"}}
spec: {template: {metadata: {name: sealed}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {external-dns.alpha.kubernetes.io/hostname: "a.example.com., b.example.com"}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec: {listeners: [{hostname: shop.example.com, tls: {certificateRefs: [{name: web-tls}]}}, {hostname: "*.example.com"}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: edge}, {name: edge, namespace: infra}]
  hostnames: [shop.example.com]
  rules: [{backendRefs: [{name: web}], filters: [{requestMirror: {backendRef: {name: web}}}]}]
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web}
spec: {host: shop.apps.example.com, to: {kind: Service, name: web}}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  strategy: {blueGreen: {activeService: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: a, envFrom: [{secretRef: {name: keys}}, {secretRef: {name: tokens}}, {secretRef: {name: sealed}}]}]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}
  triggers: [{metadata: {url: "http://web.staging.svc/queue"}, authenticationRef: {name: auth}}]
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: auth}
spec: {secretTargetRef: [{name: keys}]}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: hello}
spec: {template: {metadata: {name: hello-v1}, spec: {containers: [{image: a}]}}, traffic: [{revisionName: hello-v1}]}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: pg}
spec: {bootstrap: {initdb: {secret: {name: keys}}}, backup: {barmanObjectStore: {s3Credentials: {accessKeyId: {name: tokens}}}}}
---
apiVersion: v1
kind: Service
metadata: {name: pg-primary}
spec: {clusterIP: None, selector: {cnpg.io/cluster: pg, role: primary}}
---
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata: {name: acid}
spec: {tls: {secretName: web-tls}}
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: queue}
spec: {tls: {secretName: web-tls}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w, annotations: {kdeploy/references: "spec.auth.from=Secret, spec.targets[].of=Rollout"}}
spec: {auth: {from: keys}, targets: [{of: web}, {of: other}]}
