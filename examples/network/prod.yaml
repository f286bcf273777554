apiVersion: network.example.com/v1alpha1
kind: Network
metadata:
  name: prod
spec:
  cidr: 10.20.0.0/16
  zones: {a: 0, b: 1}
