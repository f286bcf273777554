apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-login
  labels:
    {{- include "notebook.labels" . | nindent 4 }}
data:
  password: {{ .Values.password | default (randAlphaNum 24) | b64enc }}
