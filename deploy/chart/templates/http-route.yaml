{{- if (.Values.httpRoute).enabled }}
{{- if not .Values.service.enabled }}{{ fail "httpRoute needs service.enabled" }}{{ end }}
{{- if not .Values.httpRoute.parentRefs }}{{ fail "httpRoute needs parentRefs, which name its Gateway" }}{{ end }}
{{- $backend := dict "name" (include "iggybridge.name" .) "port" .Values.service.port }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "iggybridge.metadata" (list . dict) | nindent 2 }}
  {{- with .Values.httpRoute.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  parentRefs: {{ toJson .Values.httpRoute.parentRefs }}
  {{- with .Values.httpRoute.hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    {{- range .Values.httpRoute.rules }}
    - {{ merge (dict "backendRefs" (list $backend)) . | toJson }}
    {{- end }}
{{- end }}
