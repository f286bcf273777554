apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  API_TOKEN: change-me
---
apiVersion: apps.example.com/v1alpha1
kind: WebApp
metadata:
  name: shop
spec:
  image: nginx:1.28
  port: 80
  healthPath: /
  env:
    - {name: CURRENCY, value: EUR}
  envFrom:
    - secretRef: {name: shop}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  sidecars:
    - name: cache
      image: memcached:1.6-alpine
      resources:
        requests: {cpu: 50m, memory: 80Mi}
  ingress:
    host: shop.example.com
    tlsSecret: shop-tls
  autoscale:
    max: 10
