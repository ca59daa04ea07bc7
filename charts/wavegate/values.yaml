# values.schema.json describes every value, and refuses any other.

image:
  # Build the Dockerfile, push the image, and name it here.
  repository: wavegate
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

argocd:
  namespace: argocd
  # application.instanceLabelKey in argocd-cm.
  trackingLabel: app.kubernetes.io/instance
  # The optional link to its API, which tells whether a commit changes an Application.
  api:
    # Such as https://argocd-server.argocd.svc. Empty means no link.
    url: ""
    # A Secret in the release's namespace, with a token that may get Applications.
    tokenSecret: {name: "", key: token}
    # The PEM certificates that vouch for the server. Empty means the system's.
    ca: ""

# The Prometheus servers that gates' checks may query.
prometheus: []
#  - name: main
#    url: http://prometheus.monitoring.svc:9090
#    # Globs on the namespaces whose gates may use it. The default is argocd.namespace.
#    namespaces: [argocd, "team-*"]
#    # Secrets in the release's namespace: a bearer token, and a "Name: value" line for each header.
#    tokenSecret: {name: prometheus, key: token}
#    headersSecret: {name: prometheus, key: headers}
#    # The PEM certificates that vouch for the server. The default is the system's.
#    ca: ""

# The namespaces of the gate, Application and ApplicationSet objects, not their destinations. Empty means all.
watchNamespaces: []

# A gate that gives no applicationNamespaces sees only the Applications of its own namespace. Set it where teams do not
# trust each other.
ownNamespaceOnly: false

# Whom a gate's `notify` may name.
receivers: []
#  - name: releases
#    # Or cloudevents.
#    format: slack
#    # Globs on the namespaces whose gates may use it. The default is argocd.namespace.
#    namespaces: [argocd, "team-*"]
#    # A Secret in the release's namespace. headersSecret and caSecret are optional, and have the same form.
#    urlSecret: {name: slack-releases, key: url}

fence:
  # Deny also refuses a person's sync of a member, unless it carries the info wavegate=override.
  manualSync: Allow

approvalPolicy:
  # Require the verb `approve` on a gate to approve, to skip, or to take `approval: Manual` away.
  enabled: false

rbac:
  # Add WaveGates to the built-in roles view, edit and admin.
  aggregate: true
  # What a gate's `requires` may read. Your list replaces this one.
  requires:
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
  # The namespaces in which checks may make Jobs from CronJobs.
  checkJobs: []

log:
  level: info
  format: text

# Probes and metrics. Use the address "::" where pods have only IPv6.
http:
  address: 0.0.0.0
  port: 8080

# One leads; the others stand by with their watches synced.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
podDisruptionBudget:
  enabled: true
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# One without a labelSelector gets that of the controller's pods.
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}

# The image's user is 65532. No ID is set here, so that a platform may assign its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics. Empty means anyone.
  metricsFrom: []
  # Empty `to` means any address on these ports.
  apiServer:
    to: []
    ports: [443, 6443]
  # Only with argocd.api.url. Empty `to` means the argocd-server pods in argocd.namespace.
  argocdServer:
    to: []
    ports: [8080]
  # Only with prometheus. Empty `to` means any address on these ports.
  prometheus:
    to: []
    ports: [9090]
  # Only with receivers. Empty `to` means any address on these ports.
  receivers:
    to: []
    ports: [443]

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

alerts:
  enabled: false
  labels: {}
  # How long a gate may wait at one place before WaveGateBlockedTooLong fires.
  blockedSeconds: 3600
  # Where your team reads the runbook. The default is its path in the source tree.
  runbookUrl: docs/runbook.md

dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
