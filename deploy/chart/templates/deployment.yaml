{{- $variables := include "iggybridge.variables" . | fromJson }}
{{- $autoscaled := (.Values.autoscaling).enabled }}
{{- if and .Values.stateClaim (or $autoscaled (gt (int .Values.replicas) 1)) }}
  {{- fail "a checkpoint folder admits one process: with stateClaim, set replicas to 1, and leave autoscaling off" }}
{{- end }}
{{- range $usual, $ours := dict "replicaCount" "replicas" "imagePullSecrets" "image.pullSecrets, a list of names" }}
  {{- if hasKey $.Values $usual }}{{ fail (printf "in place of %s, this chart has %s" $usual $ours) }}{{ end }}
{{- end }}
{{- /* The pod is safe and probed without values.yaml too, which helm upgrade --reuse-values does not read. */}}
{{- $podSecurity := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $podSecurity = include "iggybridge.overlay" (list $podSecurity (.Values.podSecurityContext | default (dict "fsGroup" 65532))) | fromJson }}
{{- $security := dict "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- $security = include "iggybridge.overlay" (list $security .Values.securityContext) | fromJson }}
{{- $liveness := dict "httpGet" (dict "path" "/healthz" "port" "admin") "timeoutSeconds" 5 }}
{{- $readiness := dict "httpGet" (dict "path" "/readyz?routes=false" "port" "admin") "timeoutSeconds" 5 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "iggybridge.metadata" (list . dict) | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if .Values.stateClaim }}
    # The new pod could not become ready while the old one locks the folder.
    type: Recreate
    {{- else }}
    # During an outage the old pods may hold the only copy of some changes, so they stay until a new one is ready.
    # Each further rollout stops as many of the oldest pods as maxSurge added.
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "iggybridge.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "iggybridge.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $scrape := .Values.podMonitor.enabled | ternary dict (dict "prometheus.io/scrape" "true" "prometheus.io/port" "8099") }}
      {{- with mergeOverwrite $scrape (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- with include "iggybridge.serviceAccountName" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ (.Values.serviceAccount).automount | default false }}
      enableServiceLinks: false
      securityContext: {{ toJson $podSecurity }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "iggybridge.selector" . | nindent 14 }}
      containers:
        - name: bridge
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: BRIDGE_HTTP_ADDR, value: ":8099"}
            {{- range $name, $value := $variables.values }}
            {{- /* Kubernetes would expand $(NAME), and takes $$ for $. */}}
            - {name: {{ $name }}, value: {{ replace "$" "$$" $value | quote }}}
            {{- end }}
            {{- range $name, $_ := $variables.files }}
            - {name: {{ $name }}, value: /secrets/{{ $name }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: admin, containerPort: 8099}
          livenessProbe: {{ .Values.livenessProbe | default $liveness | toJson }}
          readinessProbe: {{ .Values.readinessProbe | default $readiness | toJson }}
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext: {{ toJson $security }}
          {{- if or $variables.files .Values.stateClaim .Values.volumeMounts }}
          volumeMounts:
            {{- if $variables.files }}
            # The whole volume, since a subPath is never updated.
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
            {{- if .Values.stateClaim }}
            - {name: state, mountPath: /state}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $variables.files .Values.stateClaim .Values.volumes }}
      volumes:
        {{- with $variables.files }}
        - name: secrets
          projected:
            # 0440 or 0444. Without an fsGroup the files belong to root's group, which the bridge is not in.
            defaultMode: {{ if $podSecurity.fsGroup }}288{{ else }}292{{ end }}
            sources:
              {{- range $name, $secret := . }}
              - secret: {name: {{ quote $secret.name }}, items: [{key: {{ quote $secret.key }}, path: {{ $name }}}]}
              {{- end }}
        {{- end }}
        {{- with .Values.stateClaim }}
        - name: state
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
