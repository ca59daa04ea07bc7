{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "wavegate.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: {{ .Values.http.port }}}
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServer.ports }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with .Values.networkPolicy.apiServer.to }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if (.Values.argocd.api).url }}
    - ports:
        {{- range (.Values.networkPolicy.argocdServer).ports | default (list 8080) }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with (.Values.networkPolicy.argocdServer).to }}
      to: {{- toYaml . | nindent 8 }}
      {{- else }}
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .Values.argocd.namespace | quote }}}
          podSelector:
            matchLabels: {app.kubernetes.io/name: argocd-server}
      {{- end }}
    {{- end }}
    {{- if .Values.prometheus }}
    - ports:
        {{- range (.Values.networkPolicy.prometheus).ports | default (list 9090) }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with (.Values.networkPolicy.prometheus).to }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if .Values.receivers }}
    - ports:
        {{- range (.Values.networkPolicy.receivers).ports | default (list 443) }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with (.Values.networkPolicy.receivers).to }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    # Some managed clusters give pods the API server by name.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
{{- end }}
