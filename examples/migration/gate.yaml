# Moves the checkout from one namespace to another with no gap. docs/migration.md is the guide.
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: store
  namespace: argocd
spec:
  pruneOrder: AfterAllWaves
  waves:
    - name: shop
      namespaces: [shop]
    - name: payments
      namespaces: [payments]
    - name: edge
      namespaces: [edge]
      soak: 2m # the old checkout stays this long after the route has moved
