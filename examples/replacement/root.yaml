# Its repository holds the folders of before/, and after the replacement those of after/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: store
  namespace: argocd
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: apps}
  destination: {server: "https://kubernetes.default.svc", namespace: argocd}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [PruneLast=true]
