{{- $roles := dict
  "view" (list "get" "list" "watch")
  "edit" (list "get" "list" "watch" "create" "update" "patch" "delete" "deletecollection")
  "approve" (list "get" "list" "watch" "patch" "approve") }}
{{- $builtIn := dict "view" "view" "edit" "edit" "approve" "admin" }}
{{- range $role, $verbs := $roles }}
{{- $labels := dict }}
{{- if $.Values.rbac.aggregate }}
{{- $labels = dict (printf "rbac.authorization.k8s.io/aggregate-to-%s" (get $builtIn $role)) "true" }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-%s" (include "wavegate.fullname" $) $role | quote }}
  labels: {{- include "wavegate.labelsWith" (list $ $labels) | nindent 4 }}
rules:
  - {apiGroups: [wavegate.io], resources: [wavegates], verbs: {{ toJson $verbs }}}
  - {apiGroups: [wavegate.io], resources: [waverollouts], verbs: [get, list, watch]}
{{- end }}
