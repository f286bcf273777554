apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {reflector.example.com/from: default, reflector.example.com/group: apps}
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: default
  labels: {reflector.example.com/to: apps}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {}}'
