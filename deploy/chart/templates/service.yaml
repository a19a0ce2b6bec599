{{- if .Values.service.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "iggybridge.metadata" (list . dict) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type | default "ClusterIP" }}
  # The console is needed most while a sink is down, and then no bridge is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "iggybridge.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: admin}
{{- end }}
