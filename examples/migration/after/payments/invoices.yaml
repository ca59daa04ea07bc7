apiVersion: apps/v1
kind: Deployment
metadata:
  name: invoices
spec:
  replicas: 1
  selector:
    matchLabels: {app: invoices}
  template:
    metadata:
      labels: {app: invoices}
    spec:
      containers:
        - name: invoices
          image: registry.example.com/invoices:v1
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
