name: the spec sets the image and the number of pods
parent: ../examples/ochacafe.yaml
expect:
  children:
    deployment:
      spec: {replicas: 2, template: {spec: {containers: [{image: nginx}]}}}
  status: {nodes: []}
---
name: the status names each node once, in order
parent:
  spec: {size: 4, image: nginx}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: a, labels: &ours {app: ochacafe, ochacafe_cr: example}}, spec: {nodeName: west}}
  - {apiVersion: v1, kind: Pod, metadata: {name: b, labels: *ours}, spec: {nodeName: east}}
  - {apiVersion: v1, kind: Pod, metadata: {name: c, labels: *ours}, spec: {nodeName: west}}
  - {apiVersion: v1, kind: Pod, metadata: {name: unscheduled, labels: *ours}}
expect:
  status: {nodes: [east, west]}
---
name: a parent needs an image
parent:
  spec: {size: 1}
expect:
  error: "spec.image: is required"
