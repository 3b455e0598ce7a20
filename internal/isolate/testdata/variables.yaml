# The kubelet's variables follow a Service's name. Those that the input sets, or that are not the kubelet's, stay.
# --share Service/mail
{apiVersion: v1, kind: Service, metadata: {name: db}}
---
{apiVersion: v1, kind: Service, metadata: {name: db-service}}
---
{apiVersion: v1, kind: Service, metadata: {name: mail}}
---
{apiVersion: v1, kind: Service, metadata: {name: cache}}
---
{apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {clusterIP: None}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  CACHE_SERVICE_PORT_ADMIN: "81"
  start.sh: nc ${DB_SERVICE_HOST:-localhost} $DB_SERVICE_PORT_SQL; echo $DB_SERVICE_PORT_80_TCP_ADDR.
  own.sh: export CACHE_SERVICE_PORT=80; nc $CACHE_SERVICE_HOST $CACHE_SERVICE_PORT $CACHE_SERVICE_PORT_ADMIN
  others.sh: echo DB_SERVICE_HOST $DB_PORT $DB_SERVICE_HOSTS $MAIL_SERVICE_HOST $PEERS_SERVICE_HOST $KUBERNETES_SERVICE_HOST
---
apiVersion: v1
kind: Secret
metadata: {name: url}
stringData: {url: "sql://$(DB_SERVICE_HOST)"}
---
apiVersion: v1
kind: Pod
metadata: {name: task}
spec:
  containers:
    - name: a
      args: ["--db=$(DB_SERVICE_HOST):$(DB_SERVICE_PORT)"]
      env: [{name: CACHE_SERVICE_HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
