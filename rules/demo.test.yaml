name: the size is the number of pods, and the Service selects them
parent:
  metadata: {name: web}
  spec: {size: 3}
expect:
  children:
    deployment:
      spec:
        replicas: 3
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{image: "nginx:latest"}]}
    service:
      spec: {selector: {app: web}, ports: [{port: 80}]}
---
name: the status lists the parent's own pods
parent:
  metadata: {name: web}
  spec: {size: 2}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-b, labels: {app: web}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-a, labels: {app: web}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: other, labels: {app: other}}}
expect:
  status: {nodes: [web-a, web-b]}
---
name: the size cannot be negative
parent:
  spec: {size: -1}
expect:
  error: "spec.size: must be at least 0"
---
name: the example gives what it gave before
parent: ../examples/demo.yaml
expect:
  snapshot: true
