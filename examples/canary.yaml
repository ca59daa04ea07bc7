# A release goes to the canary cluster first. If its error rate rises there, it is rolled back and goes no further.
# The Applications carry the label wavegate.io/gate: shop, and the chart names a Prometheus "main".
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: shop
  namespace: argocd
spec:
  onFailure: Rollback
  defaults:
    timeout: 15m
  waves:
    - name: canary
      clusters: ["canary-*"]
      soak: 10m
      checks:
        - name: errors
          prometheus:
            source: main
            query: |
              sum by (cluster) (rate(http_requests_total{cluster=~"canary-.*", code=~"5.."}[2m]))
              / sum by (cluster) (rate(http_requests_total{cluster=~"canary-.*"}[2m]))
            max: 0.01
            delay: 2m
            interval: 30s
    - name: production
      clusters: ["store-*"]
