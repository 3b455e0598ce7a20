# A chart's objects that are named after the release stay, unless their controller could not use the name.
# --release-name login
apiVersion: v1
kind: ConfigMap
metadata: {name: login-notes}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
# chart
---
apiVersion: v1
kind: Service
metadata: {name: login-db}
---
apiVersion: v1
kind: Service
metadata: {name: fixed}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: login-with-a-name-that-leaves-no-room-for-the-revision-hash}
spec: {serviceName: login-db}
