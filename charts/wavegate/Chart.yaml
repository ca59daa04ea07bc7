apiVersion: v2
name: wavegate
description: Orders Argo CD Applications across namespaces, wave by wave
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [argocd, gitops, sync-waves]
annotations:
  artifacthub.io/license: Apache-2.0
# No kubeVersion: Helm ignores it in a dependency and does not say why it refuses. templates/fence.yaml checks instead.
