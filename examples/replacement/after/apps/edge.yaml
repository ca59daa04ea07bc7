apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: edge
  namespace: argocd
  labels:
    wavegate.io/gate: store
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: edge}
  destination: {server: "https://kubernetes.default.svc", namespace: edge}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, Delete=confirm]
