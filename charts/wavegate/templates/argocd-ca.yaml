{{- if and (.Values.argocd.api).url (.Values.argocd.api).ca }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-argocd-ca" (include "wavegate.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
data:
  ca.crt: {{ .Values.argocd.api.ca | quote }}
{{- end }}
