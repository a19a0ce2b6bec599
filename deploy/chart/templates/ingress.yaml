{{- if (.Values.ingress).enabled }}
{{- if not .Values.service.enabled }}{{ fail "ingress needs service.enabled" }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "iggybridge.metadata" (list . dict) | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tls }}
  tls: {{ toJson . }}
  {{- end }}
  rules:
    {{- range .Values.ingress.hosts }}
    - host: {{ .host | default "" | quote }}
      http:
        paths:
          {{- range .paths }}
          - path: {{ quote .path }}
            pathType: {{ .pathType | default "Prefix" }}
            backend:
              service: {name: {{ include "iggybridge.name" $ | quote }}, port: {number: {{ $.Values.service.port }}}}
          {{- end }}
    {{- end }}
{{- end }}
