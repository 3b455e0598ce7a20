# A pattern serves a whole domain and a wildcard rule.
# --host-pattern {name}.{host}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {nginx.ingress.kubernetes.io/cors-allow-origin: "https://example.com"}}
spec:
  tls: [{hosts: [example.com, "*.example.com", "*.example.org"]}]
  rules: [{host: example.com}, {host: "*.example.com"}]
