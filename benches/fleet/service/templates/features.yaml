apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-features
  labels: {{- include "service.labels" . | nindent 4 }}
data:
  features.ini: |
    {{- range $name, $isOn := .Values.features }}
    {{ $name }} = {{ ternary "on" "off" $isOn }}
    {{- end }}
