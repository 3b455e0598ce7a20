apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox
          imagePullPolicy: IfNotPresent
          # The host name db is built in: no setting changes it.
          command:
            - sh
            - -c
            - |
              mkdir /site
              until wget -q -O /site/index.html http://db:5432; do sleep 1; done
              echo "$PUBLIC_URL keeps its notes in $(cat /site/index.html)"
              exec httpd -f -p 8080 -h /site
          env:
            - {name: PUBLIC_URL, value: "https://notes.example.com"}
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  rules:
    - host: notes.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
