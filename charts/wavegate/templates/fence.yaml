{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "WaveGate needs Kubernetes 1.30 or later, and this is %s: it holds Applications with a ValidatingAdmissionPolicy, which older versions do not serve" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $name := include "wavegate.fullname" . }}
# The fence: only the controller may start an automated sync of a member. It holds with no process running.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # Defaults are spelled out, or Argo CD would show them as a difference.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
        - {key: wavegate.io/gate, operator: Exists}
    resourceRules:
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    - name: starts-an-operation
      expression: has(object.operation) && (oldObject == null || !has(oldObject.operation))
    # The objectSelector also matches the write that removes the label.
    - name: stays-a-member
      expression: has(object.metadata.labels) && 'wavegate.io/gate' in object.metadata.labels
    - name: not-the-controller
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: automated
      expression: object.operation.?initiatedBy.?automated.orValue(false)
    # A broken controller could never release the Application that carries its own repair.
    - name: installsWaveGate
      expression: >-
        object.?status.?resources.orValue([]).exists(resource,
        resource.?name.orValue('') == 'wavegates.wavegate.io' && resource.?kind.orValue('') == 'CustomResourceDefinition')
    - name: target
      expression: request.name + ' -n ' + request.namespace
  # The reason must not be Conflict, which Argo CD retries without end.
  validations:
    - expression: "!variables.automated || variables.installsWaveGate"
      reason: Forbidden
      # People's notification triggers look for the words "WaveGate starts this sync".
      message: >-
        Waiting is normal: WaveGate starts this sync when its turn has come. In an incident, use `kubectl wavegate force`.
      messageExpression: >-
        'Waiting is normal: WaveGate starts this sync when its turn has come. The Events of this Application say what ' +
        'it waits for, as does `kubectl wavegate why ' + variables.target +
        '`. In an incident: `kubectl wavegate force ' + variables.target + ' --reason TEXT`.'
    {{- if eq .Values.fence.manualSync "Deny" }}
    - expression: >-
        variables.automated || variables.installsWaveGate ||
        object.operation.?info.orValue([]).exists(entry,
        entry.?name.orValue('') == 'wavegate' && entry.?value.orValue('') == 'override')
      reason: Forbidden
      message: WaveGate refuses manual syncs of a gate's members. In an incident, use `kubectl wavegate force`.
      messageExpression: >-
        'WaveGate refuses manual syncs of a gate\'s members. In an incident: `kubectl wavegate force ' + variables.target +
        ' --reason TEXT`, or sync with the info wavegate=override.'
    {{- end }}
---
{{ include "wavegate.policyBinding" (list . $name) }}
