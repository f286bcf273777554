name: a plain app has no Ingress and no autoscaler
parent: hello.yaml
expect:
  absent: [ingress, autoscaler]
  children:
    deployment: {spec: {replicas: 2}}
    budget: {spec: {maxUnavailable: 1}}
  paths:
    children.deployment..readinessProbe: {tcpSocket: {port: http}, httpGet: null}
  status: {url: "http://hello.default.svc"}
---
name: a full app has its sidecar, a certificate and an autoscaler
parent: shop.yaml
expect:
  children:
    ingress: {spec: {tls: [{hosts: [shop.example.com], secretName: shop-tls}]}}
    autoscaler: {spec: {minReplicas: 2, maxReplicas: 10}}
  paths:
    children.deployment..containers[*].name: [app, cache]
  status: {url: "https://shop.example.com"}
---
name: the pods wait for a Secret that they need
parent:
  spec: {image: shop, envFrom: [{secretRef: {name: missing}}]}
expect:
  waiting: [deployment]
---
name: they do not wait for an optional one
parent:
  spec: {image: shop, envFrom: [{secretRef: {name: missing, optional: true}}]}
expect:
  waiting: []
---
name: an autoscaler's range must not be empty
parent:
  spec: {image: shop, autoscale: {min: 5, max: 3}}
expect:
  error: autoscale.min must not exceed autoscale.max
