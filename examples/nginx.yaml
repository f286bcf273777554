apiVersion: install.sios.nginx.testing/v1
kind: Start
metadata:
  name: start-sample
spec:
  foo: bar
