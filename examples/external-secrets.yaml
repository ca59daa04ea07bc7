# External Secrets Operator before its ClusterSecretStore, and the store before whatever reads secrets from it.
# The store is not synced until its CRD exists, so it needs no SkipDryRunOnMissingResource.
# Each Application carries the label
#   wavegate.io/gate: external-secrets
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: external-secrets
  namespace: argocd
spec:
  waves:
    - name: operator
      applications: [external-secrets]
    - name: store
      applications: [cluster-secret-store]
    - name: consumers
      selector:
        matchLabels:
          secrets: external
      optional: true
