apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "service.labels" . | nindent 4 }}
data:
  token: {{ printf "%s/%s" .Values.cluster .Release.Name | sha256sum | b64enc }}
