apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  type: ExternalName
  externalName: checkout.payments.svc.cluster.local
