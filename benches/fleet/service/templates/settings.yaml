apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  labels: {{- include "service.labels" . | nindent 4 }}
data:
  CLUSTER: {{ .Values.cluster | quote }}
  RELEASE: {{ .Values.release | quote }}
  PORT: {{ .Values.port | quote }}
