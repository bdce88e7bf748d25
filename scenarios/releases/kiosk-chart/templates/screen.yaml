apiVersion: v1
kind: ConfigMap
metadata:
  name: screen
data:
  currency: {{ .Values.currency | quote }}
  language: {{ .Values.language | quote }}
