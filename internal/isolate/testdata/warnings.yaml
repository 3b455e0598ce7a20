# What may not survive a new name, or stays common to all branches.
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/web"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: web}
subjects: [{kind: ServiceAccount, name: web, namespace: staging}]
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {clusterIP: None}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  template:
    spec:
      volumes: [{name: data, hostPath: {path: /data}}, {name: zone, hostPath: {path: /etc/localtime}}]
      containers:
      - name: a
        args: [-service=peers, '[ "$HOSTNAME" = web-0 ]']
        ports: [{containerPort: 80, hostPort: 80}]
        volumeMounts: [{name: data}, {name: zone}]
        envFrom: [{secretRef: {name: db-app}}]
        env: [{name: DB_HOST, value: db-rw}, {name: CLUSTER, value: peers}]
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {password: peers, cluster: peers}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: common, annotations: {kdeploy/lifecycle: shared}}
data: {url: "http://peers:80"}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: any-host}
spec: {rules: [{http: {paths: [{path: /}]}}]}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {name: orders}
spec: {topicName: Orders}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w, annotations: {kdeploy/references: spec.absent=Secret}}
spec: {tls: [{secretRef: {name: keys}}], title: keys}
