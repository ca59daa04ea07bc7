# The usual layout of a platform. Each Application carries the label
#   wavegate.io/gate: platform
# and the argocd.argoproj.io/sync-wave annotation of its layer.
# A wave also waits for other Applications in the gate's namespace that have its number, and no annotation counts as 0.
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: platform
  namespace: argocd
spec:
  waves:
    - name: crds-and-rbac
      syncWave: -2
    - name: operators
      syncWave: -1
    - name: operator-resources
      syncWave: 0
    - name: config
      syncWave: 1
      optional: true # an empty wave would otherwise hold the waves above it
    - name: workloads
      syncWave: 2
    - name: edge
      syncWave: 3
