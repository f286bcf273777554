apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "notebook.labels" . | nindent 4 }}
data:
  index.html: |
    <h1>{{ required "a notebook needs a title" .Values.title }}</h1>
