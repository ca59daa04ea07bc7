{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "wavegate.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  wavegate.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
