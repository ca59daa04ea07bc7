{{- if .Values.approvalPolicy.enabled }}
{{- $name := printf "%s-approval" (include "wavegate.fullname" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [wavegate.io]
        apiVersions: ["*"]
        resources: [wavegates]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
  variables:
    - name: before
      expression: "oldObject == null ? dyn({}) : dyn(oldObject)"
    - name: after
      expression: "object == null ? dyn({}) : dyn(object)"
    # request.name is empty when a whole collection is deleted.
    - name: mayApprove
      expression: >-
        authorizer.group('wavegate.io').resource('wavegates').namespace(request.namespace)
        .name(variables.before.?metadata.?name.orValue(request.name)).check('approve').allowed()
    - name: newDecisions
      expression: >-
        ['wavegate.io/approve', 'wavegate.io/skip']
        .filter(key, variables.after.?metadata.?annotations[?key].orValue('') != '' &&
        variables.after.metadata.annotations[key] != variables.before.?metadata.?annotations[?key].orValue(''))
        .map(key, string(variables.after.metadata.annotations[key]))
    - name: wavesBefore
      expression: variables.before.?spec.?waves.orValue([])
    - name: wavesAfter
      expression: variables.after.?spec.?waves.orValue([])
    - name: manualBefore
      expression: variables.wavesBefore.filter(wave, wave.?approval.orValue('') == 'Manual').map(wave, wave.name)
    - name: manualAfter
      expression: variables.wavesAfter.filter(wave, wave.?approval.orValue('') == 'Manual').map(wave, wave.name)
    # Moving an Application to another wave, or a wave below the manual one, evades approval as surely as removing it.
    # So does hiding the Applications that the approval is about, taking the manual wave out of another's `after`, or
    # letting it pass without its members.
    - name: keepsApproval
      expression: >-
        size(variables.manualBefore) == 0 ||
        variables.manualBefore.all(name, name in variables.manualAfter) &&
        variables.before.?spec.?applicationNamespaces == variables.after.?spec.?applicationNamespaces &&
        ['name', 'applications', 'namespaces', 'clusters', 'selector', 'syncWave', 'after', 'gates', 'maxFailures']
        .all(field,
        variables.wavesBefore.map(wave, wave[?field]) == variables.wavesAfter.map(wave, wave[?field]))
  validations:
    - expression: size(variables.newDecisions) == 0 || variables.mayApprove
      reason: Forbidden
      message: approving a wave, or skipping a wave or an Application, needs the verb `approve` on this WaveGate
    - expression: >-
        variables.newDecisions.all(text,
        text.contains(' by ') && text.substring(text.indexOf(' by ') + 4) == request.userInfo.username)
      reason: Forbidden
      message: an approval or skip must name the user who makes it
      messageExpression: >-
        'an approval or skip must name the user who makes it: WAVE@TOKEN by ' + request.userInfo.username
    # Kubernetes must be able to empty a namespace that is being deleted.
    - expression: >-
        variables.keepsApproval || variables.mayApprove ||
        request.operation == 'DELETE' && has(dyn(namespaceObject).metadata.deletionTimestamp)
      reason: Forbidden
      message: >-
        this WaveGate has `approval: Manual`: removing that, changing applicationNamespaces, the order of its waves, what
        they match or their after, gates or maxFailures, and deleting it need the verb `approve` on it
---
{{ include "wavegate.policyBinding" (list . $name) }}
{{- end }}
