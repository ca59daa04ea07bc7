{{- define "wavegate.receiverArgs" -}}
{{- $seen := dict }}
{{- range $receiver := .Values.receivers }}
{{- if hasKey $seen .name }}{{ fail (printf "receivers has the name %s twice" .name) }}{{ end }}
{{- $_ := set $seen .name true }}
- --receiver={{ .name }}={{ .format }}
- --receiver-url-file={{ .name }}=/etc/receivers/{{ .name }}/url
{{- if .secret.headersKey }}
- --receiver-headers-file={{ .name }}=/etc/receivers/{{ .name }}/headers
{{- end }}
{{- if .secret.caKey }}
- --receiver-ca-file={{ .name }}=/etc/receivers/{{ .name }}/ca.crt
{{- end }}
{{- range .namespaces }}
- {{ printf "--receiver-namespace=%s=%s" $receiver.name . | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Rollouts go on without a receiver, so a missing Secret must not keep the controller from starting. */}}
{{- define "wavegate.receiverVolume" -}}
- name: receivers
  projected:
    sources:
      {{- range $receiver := .Values.receivers }}
      - secret:
          name: {{ .secret.name | quote }}
          optional: true
          items:
            - {key: {{ .secret.urlKey | default "url" | quote }}, path: {{ .name }}/url}
            {{- with .secret.headersKey }}
            - {key: {{ quote . }}, path: {{ $receiver.name }}/headers}
            {{- end }}
            {{- with .secret.caKey }}
            - {key: {{ quote . }}, path: {{ $receiver.name }}/ca.crt}
            {{- end }}
      {{- end }}
{{- end -}}
