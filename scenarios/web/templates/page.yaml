apiVersion: v1
kind: ConfigMap
metadata:
  name: page
data:
  title: {{ .Values.title | quote }}
  chart: {{ .Chart.Version | quote }}
