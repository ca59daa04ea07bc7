{{- with include "wavegate.prometheus.cas" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-prometheus-ca" (include "wavegate.fullname" $) | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" $ | nindent 4 }}
data: {{- trim . | nindent 2 }}
{{- end }}
