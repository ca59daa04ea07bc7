{{- /* Where Argo CD tracks by label, it sets app.kubernetes.io/instance to the name of its Application. */}}
{{- $scraped := dict "wavegate.io/metrics" (include "wavegate.fullname" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labelsWith" (list . $scraped) | nindent 4 }}
spec:
  # Headless, since only the leader has the gates' series: a scraper must reach every pod.
  clusterIP: None
  selector: {{- include "wavegate.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.http.port }}, targetPort: http, protocol: TCP}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- toYaml $scraped | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
