apiVersion: apps.example.com/v1alpha1
kind: WebApp
metadata:
  name: hello
spec:
  image: nginx:1.28
  port: 80
