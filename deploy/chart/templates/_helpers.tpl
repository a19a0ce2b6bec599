{{- define "iggybridge.app" -}}
{{ .Values.nameOverride | default "iggybridge" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The name of every object. */}}
{{- define "iggybridge.name" -}}
{{- $app := include "iggybridge.app" . }}
{{- $name := contains $app .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $app) }}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "iggybridge.selector" -}}
app.kubernetes.io/name: {{ include "iggybridge.app" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Makes a label's value of a version. Flux adds a commit or a digest after a +, which no label may hold. */}}
{{- define "iggybridge.label" -}}
{{ replace "+" "_" . | trunc 63 | trimAll "-_." }}
{{- end }}

{{/* Takes the chart's context and an object's own labels. */}}
{{- define "iggybridge.metadata" -}}
{{- $top := first . }}
{{- $labels := include "iggybridge.selector" $top | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $top.Release.Service }}
{{- $_ := set $labels "app.kubernetes.io/version" (include "iggybridge.label" $top.Chart.AppVersion) }}
{{- $_ := set $labels "helm.sh/chart" (include "iggybridge.label" (printf "%s-%s" $top.Chart.Name $top.Chart.Version)) -}}
name: {{ include "iggybridge.name" $top | quote }}
namespace: {{ $top.Release.Namespace | quote }}
labels:
  {{- mergeOverwrite $labels (last . | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* It is empty for the namespace's default account. */}}
{{- define "iggybridge.serviceAccountName" -}}
{{- $account := .Values.serviceAccount | default dict }}
{{- with .Values.serviceAccountName | default $account.name }}
  {{- . }}
{{- else }}
  {{- if $account.create }}{{ include "iggybridge.name" . }}{{ end }}
{{- end }}
{{- end }}

{{/* Takes defaults and values, and gives the JSON of the values laid over the defaults. A null removes its key. */}}
{{- define "iggybridge.overlay" -}}
{{- $merged := mergeOverwrite (first .) (last . | default dict) }}
{{- range $key, $value := last . }}
  {{- if kindIs "invalid" $value }}{{ $_ := unset $merged $key }}{{ end }}
{{- end }}
{{- toJson $merged }}
{{- end }}
