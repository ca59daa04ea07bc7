# Their repository holds the folders of before/, and after the move those of after/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
  labels:
    wavegate.io/gate: store
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: shop}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: payments
  namespace: argocd
  labels:
    wavegate.io/gate: store
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: payments}
  destination: {server: "https://kubernetes.default.svc", namespace: payments}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: edge
  namespace: argocd
  labels:
    wavegate.io/gate: store
spec:
  project: default
  source: {repoURL: "https://git.example.com/store.git", targetRevision: main, path: edge}
  destination: {server: "https://kubernetes.default.svc", namespace: edge}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
