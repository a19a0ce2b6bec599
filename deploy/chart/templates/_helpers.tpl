{{- define "iggybridge.name" -}}
{{ contains "iggybridge" .Release.Name | ternary .Release.Name (printf "%s-iggybridge" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "iggybridge.selector" -}}
app.kubernetes.io/name: iggybridge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the chart's context and an object's own labels. */}}
{{- define "iggybridge.metadata" -}}
{{- $top := first . -}}
name: {{ include "iggybridge.name" $top }}
namespace: {{ $top.Release.Namespace | quote }}
labels:
  {{- include "iggybridge.selector" $top | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $top.Release.Service }}
  helm.sh/chart: {{ $top.Chart.Name }}-{{ $top.Chart.Version }}
  {{- with last . }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* The JSON of "values" and "files": the settings and the secrets of the bridge and its routes, by their full names. */}}
{{- define "iggybridge.variables" -}}
{{- $scopes := dict "BRIDGE_" .Values }}
{{- range $name, $route := .Values.routes }}
  {{- $_ := set $scopes (printf "BRIDGE_ROUTE_%s_" (upper $name)) $route }}
{{- end }}
{{- $values := dict }}
{{- $files := dict }}
{{- range $prefix, $scope := $scopes }}
  {{- range $name, $value := $scope.settings }}
    {{- $text := toJson $value }}{{/* which writes a large number without an exponent */}}
    {{- if kindIs "string" $value }}{{ $text = $value }}{{ else if kindIs "slice" $value }}{{ $text = join "," $value }}{{ end }}
    {{- if or (regexMatch "(^|_)(PASSWORD|TOKEN|SEED|SECRET|AUTHORIZATION|BODY|HEADERS)$" $name) (and (eq $name "TO") (contains "://" $text)) }}
      {{- fail (printf "%s%s is a secret: move it from settings to secrets" $prefix $name) }}
    {{- else if or (hasPrefix "BRIDGE_" $name) (has $name (list "HTTP_ADDR" "ROUTES" "INSTANCE" "STATE_DIR")) }}
      {{- fail (printf "settings cannot hold %s: leave out BRIDGE_, and leave HTTP_ADDR, ROUTES, INSTANCE and STATE_DIR to the chart" $name) }}
    {{- else if and (not $.Values.stateClaim) (has $name (list "CHECKPOINT" "SINKS" "TO")) (regexMatch "(?i)(^|[ ,:])(file|stdout)($|[ ,])" $text) }}
      {{- fail (printf "%s%s needs a checkpoint file: set stateClaim, and replicas to 1" $prefix $name) }}
    {{- end }}
    {{- $_ := set $values (print $prefix $name) $text }}
  {{- end }}
  {{- range $name, $secret := $scope.secrets }}
    {{- $_ := set $files (printf "%s%s_FILE" $prefix (trimSuffix "_FILE" $name)) $secret }}
  {{- end }}
{{- end }}
{{- with .Values.routes }}{{ $_ := set $values "BRIDGE_ROUTES" (keys . | sortAlpha | join ",") }}{{ end }}
{{- toJson (dict "values" $values "files" $files) }}
{{- end }}
