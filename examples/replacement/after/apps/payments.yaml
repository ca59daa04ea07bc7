apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: payments
  namespace: argocd
  labels:
    wavegate.io/gate: store
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: services/payments}
  destination: {server: "https://kubernetes.default.svc", namespace: payments}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, Delete=confirm]
