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
    {{- $variable := print $prefix $name }}
    {{- $text := include "iggybridge.text" (dict "variable" $variable "value" $value) }}
    {{- $isSecret := regexMatch "_(PASSWORD|TOKEN|SEED|SECRET|SIGNING_KEY|AUTHORIZATION|BODY|HEADERS)$" $variable }}
    {{- $isWebhook := and (eq $name "TO") (contains "://" $text) }}
    {{- $isTheCharts := has $name (list "HTTP_ADDR" "ROUTES" "INSTANCE" "STATE_DIR") }}
    {{- $needsFile := and (has $name (list "CHECKPOINT" "SINKS" "TO")) (regexMatch "(?i)(^|[ ,:])(file|stdout)($|[ ,])" $text) }}
    {{- $isFilter := regexMatch "^BRIDGE_ROUTE_.+_(WHERE|STREAMS)$" $variable }}
    {{- if or $isSecret $isWebhook }}
      {{- fail (printf "%s is a secret: move it from settings to secrets" $variable) }}
    {{- else if or (hasPrefix "BRIDGE_" $name) $isTheCharts }}
      {{- fail (printf "settings cannot hold %s: leave out BRIDGE_, and leave HTTP_ADDR, ROUTES, INSTANCE and STATE_DIR to the chart" $name) }}
    {{- else if and $needsFile (not $.Values.stateClaim) }}
      {{- fail (printf "%s needs a checkpoint file: set stateClaim, and replicas to 1" $variable) }}
    {{- else if and $isFilter (not (trim $text)) }}
      {{- fail (printf "%s is empty. YAML drops a word that begins with !, & or #: put the value in quotes, or leave it out to send everything" $variable) }}
    {{- end }}
    {{- if $text }}{{ $_ := set $values $variable $text }}{{ end }}
  {{- end }}
  {{- range $name, $secret := $scope.secrets }}
    {{- $_ := set $files (printf "%s%s_FILE" $prefix (trimSuffix "_FILE" $name)) $secret }}
  {{- end }}
{{- end }}
{{- with .Values.routes }}{{ $_ := set $values "BRIDGE_ROUTES" (keys . | sortAlpha | join ",") }}{{ end }}
{{- toJson (dict "values" $values "files" $files) }}
{{- end }}

{{/*
Takes a "variable" and its "value", and gives the text that was typed, or fails if YAML has lost that.
YAML reads off and no as false, 010 as 8, and 1.10 as 1.1. Only --set gives an int64, and it keeps the digits.
*/}}
{{- define "iggybridge.text" -}}
{{- $holdsNames := regexMatch "_(CLUSTER|SOURCE|SINKS|START|TO|FROM|STREAMS?|TOPIC|BUCKET|PREFIX|DOMAIN|USERNAME|CLIENT_ID|SCOPE|AUDIENCE|SERVER_NAME)$" .variable }}
{{- if kindIs "string" .value }}
  {{- .value }}
{{- else if kindIs "slice" .value }}
  {{- range $i, $entry := .value }}
    {{- $text := include "iggybridge.text" (dict "variable" $.variable "value" $entry) }}
    {{- if not $text }}
      {{- fail (printf "%s has an empty entry. YAML drops null, and a word that begins with ! or &: put the entry in quotes" $.variable) }}
    {{- end }}
    {{- if $i }},{{ end }}{{ $text }}
  {{- end }}
{{- else if kindIs "invalid" .value }}
  {{- /* null unsets what an earlier file of values has set. */}}
{{- else if and $holdsNames (not (kindIs "int64" .value)) }}
  {{- fail (printf "YAML has read %s as %s, which may not be what you typed: put the value in quotes" .variable (toJson .value)) }}
{{- else if and (hasSuffix "_INTERVAL" .variable) (eq (toJson .value) "false") }}
  {{- "off" }}
{{- else }}
  {{- toJson .value }}{{/* which writes a large number without an exponent */}}
{{- end }}
{{- end }}
