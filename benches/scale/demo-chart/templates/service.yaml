apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "demo.labels" . | nindent 4 }}
  ports:
    - port: 80
