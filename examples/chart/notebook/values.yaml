title: Notes
replicas: 1
image: nginx:1.27
# Generated when empty.
password: ""
migrate:
  image: busybox:1.37
cache:
  enabled: true
