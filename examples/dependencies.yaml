# A gate with no waves: each Application names what it depends on.
# A broken cache holds worker, and web goes on. A broken postgres holds both.
apiVersion: wavegate.io/v1alpha1
kind: WaveGate
metadata:
  name: shop
  namespace: argocd
spec: {}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: postgres
  namespace: argocd
  labels: {wavegate.io/gate: shop}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: postgres}
  destination: {server: "https://kubernetes.default.svc", namespace: postgres}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cache
  namespace: argocd
  labels: {wavegate.io/gate: shop}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: cache}
  destination: {server: "https://kubernetes.default.svc", namespace: cache}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  labels: {wavegate.io/gate: shop}
  annotations: {wavegate.io/depends-on: "postgres"}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: web}
  destination: {server: "https://kubernetes.default.svc", namespace: web}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: worker
  namespace: argocd
  labels: {wavegate.io/gate: shop}
  annotations: {wavegate.io/depends-on: "postgres, cache"}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: worker}
  destination: {server: "https://kubernetes.default.svc", namespace: worker}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
