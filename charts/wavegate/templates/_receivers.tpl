{{- define "wavegate.receivers.args" -}}
{{- $seen := dict }}
{{- range $receiver := .Values.receivers }}
{{- if hasKey $seen .name }}{{ fail (printf "receivers has the name %s twice" .name) }}{{ end }}
{{- $_ := set $seen .name true }}
- --receiver={{ .name }}={{ .format }}
{{- range $file := list "url" "headers" "ca" }}
{{- if get $receiver (printf "%sSecret" $file) }}
- --receiver-{{ $file }}-file={{ $receiver.name }}=/etc/receivers/{{ $receiver.name }}.{{ $file }}
{{- end }}
{{- end }}
{{- range .namespaces }}
- {{ printf "--receiver-namespace=%s=%s" $receiver.name . | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The sources of a projected volume. A missing Secret must not keep the controller from starting. */}}
{{- define "wavegate.receivers.files" -}}
{{- range $receiver := .Values.receivers }}
{{- range $file := list "url" "headers" "ca" }}
{{- with get $receiver (printf "%sSecret" $file) }}
- secret:
    name: {{ .name | quote }}
    optional: true
    items:
      - {key: {{ .key | quote }}, path: {{ $receiver.name }}.{{ $file }}}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
