# Replaces one Application by another with no gap. docs/migration.md is the guide.
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: store
  namespace: argocd
spec:
  pruneOrder: AfterAllWaves
  deletionOrder: Reverse
  waves:
    - name: services
      namespaces: ["shop*", "payments*"] # globs, so that either may be absent
    - name: edge
      namespaces: [edge]
      soak: 2m # the old Application stays this long after the route has moved
