{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  # Neither a single replica nor a broken one may block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wavegate.selectorLabels" . | nindent 6 }}
{{- end }}
