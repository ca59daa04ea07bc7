{{- if .Values.alerts.enabled }}
{{- $gate := "{{ $labels.gate_namespace }}/{{ $labels.gate }}" }}
{{- $status := "kubectl wavegate status {{ $labels.gate }} -n {{ $labels.gate_namespace }}" }}
{{- $runbook := .Values.alerts.runbookUrl }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "wavegate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labelsWith" (list . .Values.alerts.labels) | nindent 4 }}
spec:
  groups:
    - name: wavegate
      # `max by` drops the pod's labels, so that a new leader continues an alert.
      rules:
        - alert: WaveGateStalled
          expr: max by (gate_namespace, gate) (wavegate_gate_condition{condition="Stalled"}) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Gate {{ $gate }} is stalled
            description: What depends on the cause will not move until someone acts. See `{{ $status }}`.
            runbook_url: {{ printf "%s#a-gate-is-stalled" $runbook | quote }}
        - alert: WaveGateBlockedTooLong
          # Someone chose the suspension, and a stall has its own alert.
          expr: |-
            max by (gate_namespace, gate) (wavegate_gate_blocked_seconds) > {{ int .Values.alerts.blockedSeconds }}
            unless on (gate_namespace, gate) wavegate_gate_phase{phase=~"Suspended|Stalled"} == 1
          labels: {severity: warning}
          annotations:
            summary: Gate {{ $gate }} is blocked too long
            description: It has waited {{ "{{ $value | humanizeDuration }}" }}. See `{{ $status }}`.
            runbook_url: {{ printf "%s#a-gate-is-blocked-too-long" $runbook | quote }}
        - alert: WaveGateFailuresTolerated
          # The gate is Ready meanwhile, so no other alert tells of these members.
          expr: max by (gate_namespace, gate) (wavegate_gate_tolerated_members) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Gate {{ $gate }} goes on without some members
            description: Under maxFailures it has left {{ "{{ $value }}" }} behind. See `{{ $status }}`.
            runbook_url: {{ printf "%s#a-gate-is-ready-with-failurestolerated" $runbook | quote }}
        - alert: WaveGateNotEnforced
          expr: max by (gate_namespace, gate) (wavegate_gate_condition{condition="Enforced"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Gate {{ $gate }} does not enforce its order
            description: Its Applications can sync out of order. See `{{ $status }}`.
            runbook_url: {{ printf "%s#the-order-is-not-enforced" $runbook | quote }}
        - alert: WaveGateReceiverFailing
          expr: max by (gate_namespace, gate, receiver) (wavegate_receiver_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Gate {{ $gate }} cannot notify {{ "{{ $labels.receiver }}" }}
            description: Nobody there hears of approvals or rollbacks. See `{{ $status }}`.
            runbook_url: {{ printf "%s#a-gate-has-a-warning" $runbook | quote }}
        - alert: WaveGateNoLeader
          expr: absent(wavegate_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No WaveGate controller leads
            description: Every member of every gate is held, or the controller is not being scraped.
            runbook_url: {{ printf "%s#there-is-no-leader" $runbook | quote }}
{{- end }}
