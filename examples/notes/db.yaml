apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: busybox
          imagePullPolicy: IfNotPresent
          # It answers with its pod's name.
          command: [sh, -c, 'mkdir /data && hostname > /data/index.html && exec httpd -f -p 5432 -h /data']
          readinessProbe:
            tcpSocket: {port: 5432}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  selector: {app: db}
  ports:
    - port: 5432
