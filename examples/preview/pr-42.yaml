apiVersion: previews.example.com/v1alpha1
kind: Preview
metadata:
  name: pr-42
spec:
  image: nginx:1.27
  ttl: 4d
  hours:
    zone: Europe/Berlin
