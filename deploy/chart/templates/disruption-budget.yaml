{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "iggybridge.metadata" (list . dict) | nindent 2 }}
spec:
  maxUnavailable: 1
  # A bridge that is not ready may hold the only copy of some changes, so it is evicted only while another is ready.
  unhealthyPodEvictionPolicy: IfHealthyBudget
  selector:
    matchLabels:
      {{- include "iggybridge.selector" . | nindent 6 }}
{{- end }}
