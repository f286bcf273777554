{{- $name := printf "%s-cache" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  selector: {matchLabels: {app: {{ $name }} }}
  template:
    metadata: {labels: {app: {{ $name }} }}
    spec:
      securityContext: {runAsUser: 11211}
      containers:
        - name: cache
          image: {{ .Values.image }}
          command: [memcached]
          args: [--memory-limit={{ .Values.megabytes }}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {app: {{ $name }} }
  ports: [{port: 11211}]
