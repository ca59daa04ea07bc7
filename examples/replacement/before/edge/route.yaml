apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  type: ExternalName
  externalName: checkout.shop.svc.cluster.local
