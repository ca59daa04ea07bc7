{{- define "wavegate.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-wavegate" .Release.Name) (contains "wavegate" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "wavegate.selectorLabels" -}}
app.kubernetes.io/name: wavegate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes (list $ extraLabels). The selector's labels cannot be replaced. */}}
{{- define "wavegate.labelsWith" -}}
{{- $root := first . -}}
{{- $standard := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "wavegate-%s" $root.Chart.Version | replace "+" "_") -}}
{{- merge (include "wavegate.selectorLabels" $root | fromYaml) (last . | default dict) ($root.Values.commonLabels | default dict) $standard | toYaml -}}
{{- end -}}

{{- define "wavegate.labels" -}}
{{- include "wavegate.labelsWith" (list . dict) -}}
{{- end -}}

{{- define "wavegate.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* A policy's binding. Takes (list $ name). It covers just the namespaces that the controller watches. */}}
{{- define "wavegate.policyBinding" -}}
{{- $root := first . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . | quote }}
  labels: {{- include "wavegate.labels" $root | nindent 4 }}
spec:
  policyName: {{ last . | quote }}
  validationActions: [Deny]
  {{- with $root.Values.watchNamespaces }}
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end -}}

{{/* A role, bound to the controller. Takes (dict root suffix namespace rules); no namespace means the whole cluster. */}}
{{- define "wavegate.grant" -}}
{{- $account := include "wavegate.fullname" .root -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $metadata := dict "name" (printf "%s-%s" $account .suffix) "labels" (include "wavegate.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account | quote }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end -}}

{{/* The sources of a projected volume. Gates go on without a token, so a missing Secret must not stop the controller. */}}
{{- define "wavegate.argocd.files" -}}
{{- $api := .Values.argocd.api | default dict }}
{{- if $api.url }}
- secret:
    name: {{ required "argocd.api.url needs argocd.api.tokenSecret.name" ($api.tokenSecret).name | quote }}
    optional: true
    items:
      - {key: {{ ($api.tokenSecret).key | default "token" | quote }}, path: token}
{{- if $api.ca }}
- configMap: {name: {{ printf "%s-argocd-ca" (include "wavegate.fullname" .) | quote }}}
{{- end }}
{{- end }}
{{- end -}}
