# The API takes a commit only once every database namespace is Healthy on it.
# Each Application carries the label
#   wavegate.io/gate: database-before-api
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: database-before-api
  namespace: argocd
spec:
  waves:
    - name: database
      namespaces: ["db-*"] # a glob on the Application's destination namespace
    - name: api
      namespaces: [api]
