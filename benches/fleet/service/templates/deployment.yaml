apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "service.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "service.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "service.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: service
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          env:
            - {name: REGION, value: {{ .Values.region | quote }}}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}, key: token}
          envFrom:
            - configMapRef: {name: {{ .Release.Name }}-settings}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: features, mountPath: /etc/service}
      volumes:
        - name: features
          configMap: {name: {{ .Release.Name }}-features}
