apiVersion: v1
kind: ConfigMap
metadata:
  name: web-settings
data:
  GREETING: hello
---
apiVersion: v1
kind: Secret
metadata:
  name: web-token
stringData:
  token: not-a-real-token
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {reloader.example.com/enabled: "true"}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          envFrom:
            - configMapRef: {name: web-settings}
          volumeMounts:
            - {name: token, mountPath: /etc/token}
      volumes:
        - name: token
          secret: {secretName: web-token}
