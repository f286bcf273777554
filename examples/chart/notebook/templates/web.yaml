apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "notebook.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "notebook.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "notebook.labels" . | nindent 8 }}
      annotations:
        checksum/login: {{ include (print .Template.BasePath "/login.yaml") . | sha256sum }}
    spec:
      volumes:
        - name: page
          configMap:
            name: {{ .Release.Name }}
      containers:
        - name: web
          image: {{ .Values.image }}
          ports: [{name: http, containerPort: 80}]
          volumeMounts: [{name: page, mountPath: /usr/share/nginx/html}]
          env:
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-login, key: password}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "notebook.labels" . | nindent 4 }}
  ports: [{port: 80, targetPort: http}]
