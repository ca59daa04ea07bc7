{{- $name := include "wavegate.fullname" . }}
{{- $address := .Values.http.address }}
{{- $api := .Values.argocd.api | default dict }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A version that never turns ready takes no working replica away.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "wavegate.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "wavegate.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- /* The CA is read at the start, so another one has to restart the pods. */}}
      {{- $ca := ternary (dict "checksum/argocd-ca" (sha256sum (toString $api.ca))) dict (not (empty (and $api.url $api.ca))) }}
      {{- with include "wavegate.prometheus.cas" . }}{{ $_ := set $ca "checksum/prometheus-ca" (sha256sum .) }}{{ end }}
      {{- with merge $ca (.Values.podAnnotations | default dict) }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name | quote }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "wavegate.selectorLabels" $ | fromYaml)) }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge dict . (ternary dict $ownPods (hasKey . "labelSelector")) | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "wavegate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --http-addr={{ ternary (printf "[%s]" $address) $address (contains ":" $address) }}:{{ .Values.http.port }}
            - --argocd-namespace={{ .Values.argocd.namespace }}
            - --tracking-label={{ .Values.argocd.trackingLabel }}
            {{- if $api.url }}
            - {{ printf "--argocd-server=%s" $api.url | quote }}
            - --argocd-token-file=/etc/argocd/token
            {{- if $api.ca }}
            - --argocd-ca-file=/etc/argocd/ca.crt
            {{- end }}
            {{- end }}
            {{- with include "wavegate.prometheus.args" . }}{{ trim . | nindent 12 }}{{ end }}
            {{- with include "wavegate.receivers.args" . }}{{ trim . | nindent 12 }}{{ end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- if .Values.ownNamespaceOnly }}
            - --own-namespace-only
            {{- end }}
            - --fence-name={{ $name }}
            - --lease-name={{ $name }}
            # A restarted container takes its own Lease back without waiting for it to expire.
            - --identity=$(POD_NAME)
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: {{ .Values.http.port }}, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- $volumes := dict }}
          {{- range $folder := list "argocd" "prometheus" "receivers" }}
          {{- with include (printf "wavegate.%s.files" $folder) $ }}{{ $_ := set $volumes $folder . }}{{ end }}
          {{- end }}
          {{- with $volumes }}
          volumeMounts:
            {{- range $folder, $_ := . }}
            - {name: {{ $folder }}, mountPath: /etc/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $folder, $files := . }}
        - name: {{ $folder }}
          projected:
            sources: {{- trim $files | nindent 14 }}
        {{- end }}
          {{- end }}
