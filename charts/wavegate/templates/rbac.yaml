{{- define "wavegate.rules.controller" }}
- {apiGroups: [wavegate.io], resources: [wavegates], verbs: [get, list, watch]}
- {apiGroups: [wavegate.io], resources: [wavegates/status], verbs: [patch]}
# The record of each rollout, which no other role of the chart may write.
- {apiGroups: [wavegate.io], resources: [waverollouts], verbs: [get, list, create, update, deletecollection]}
# patch starts a sync or asks for a refresh.
- {apiGroups: [argoproj.io], resources: [applications, applicationsets], verbs: [get, list, watch, patch]}
# A replica of an earlier release, which may still lead during an upgrade, uses the second group.
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{- define "wavegate.rules.argocd" }}
# Sync windows, and the global projects that add to them.
- {apiGroups: [argoproj.io], resources: [appprojects], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [list, watch]}
{{- end }}

{{- define "wavegate.rules.fence" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [{{ include "wavegate.fullname" . | quote }}]
  verbs: [list, watch]
{{- end }}

{{- define "wavegate.rules.checks" }}
- {apiGroups: [batch], resources: [cronjobs], verbs: [get]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
{{- end }}

{{- define "wavegate.rules.lease" }}
# RBAC cannot limit create to a name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "wavegate.fullname" . | quote }}]
  verbs: [get, update]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}

{{- range .Values.watchNamespaces | default (list "") }}
{{- include "wavegate.grant" (dict "root" $ "suffix" "controller" "namespace" . "rules" (include "wavegate.rules.controller" $)) }}
{{- end }}
{{- include "wavegate.grant" (dict "root" . "suffix" "argocd" "namespace" .Values.argocd.namespace "rules" (include "wavegate.rules.argocd" .)) }}
{{- include "wavegate.grant" (dict "root" . "suffix" "fence" "namespace" "" "rules" (include "wavegate.rules.fence" .)) }}
{{- include "wavegate.grant" (dict "root" . "suffix" "lease" "namespace" .Release.Namespace "rules" (include "wavegate.rules.lease" .)) }}
{{- range .Values.rbac.checkJobs }}
{{- include "wavegate.grant" (dict "root" $ "suffix" "checks" "namespace" . "rules" (include "wavegate.rules.checks" $)) }}
{{- end }}

{{- $readsByNamespace := dict }}
{{- range $index, $entry := .Values.rbac.requires }}
{{- if and (or (has "" .apiGroups) (has "*" .apiGroups)) (or (has "secrets" .resources) (has "*" .resources)) }}
{{- fail (printf "rbac.requires[%d] would let the controller read Secrets: name other resources, or the object that writes the Secret" $index) }}
{{- end }}
{{- $rule := dict "apiGroups" .apiGroups "resources" .resources "verbs" (list "list" "watch") }}
{{- range .namespaces | default (list "") }}
{{- $_ := set $readsByNamespace . (append (get $readsByNamespace . | default list) $rule) }}
{{- end }}
{{- end }}
{{- range $namespace, $rules := $readsByNamespace }}
{{- include "wavegate.grant" (dict "root" $ "suffix" "requires" "namespace" $namespace "rules" (toYaml $rules)) }}
{{- end }}
