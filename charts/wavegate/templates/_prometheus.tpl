{{/* The sources' CAs, by file name. */}}
{{- define "wavegate.prometheus.cas" -}}
{{- range $source := .Values.prometheus }}
{{- with $source.ca }}
{{ $source.name }}.ca.crt: {{ quote . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "wavegate.prometheus.args" -}}
{{- range $source := .Values.prometheus }}
- {{ printf "--prometheus=%s=%s" $source.name $source.url | quote }}
{{- range $source.namespaces }}
- {{ printf "--prometheus-namespace=%s=%s" $source.name . | quote }}
{{- end }}
{{- range $file := list "token" "headers" }}
{{- if get $source (printf "%sSecret" $file) }}
- --prometheus-{{ $file }}-file={{ $source.name }}=/etc/prometheus/{{ $source.name }}.{{ $file }}
{{- end }}
{{- end }}
{{- if $source.ca }}
- --prometheus-ca-file={{ $source.name }}=/etc/prometheus/{{ $source.name }}.ca.crt
{{- end }}
{{- end }}
{{- end -}}

{{/* The sources of a projected volume. A missing Secret holds only the waves that query its server. */}}
{{- define "wavegate.prometheus.files" -}}
{{- range $source := .Values.prometheus }}
{{- range $file := list "token" "headers" }}
{{- with get $source (printf "%sSecret" $file) }}
- secret:
    name: {{ .name | quote }}
    optional: true
    items:
      - {key: {{ .key | quote }}, path: {{ $source.name }}.{{ $file }}}
{{- end }}
{{- end }}
{{- end }}
{{- if include "wavegate.prometheus.cas" . }}
- configMap: {name: {{ printf "%s-prometheus-ca" (include "wavegate.fullname" .) | quote }}}
{{- end }}
{{- end -}}
