name: a copy follows the Secret, and goes when its namespace leaves the group
parent: registry.yaml
expect:
  children:
    copy: [{metadata: {name: registry, namespace: shop}, type: kubernetes.io/dockerconfigjson}]
steps:
  - parent: {stringData: {.dockerconfigjson: "{}"}}
    expect:
      children: {copy: [{stringData: {.dockerconfigjson: "{}"}}]}
  - objects:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {reflector.example.com/group: batch}}}
    expect: {deleted: [copy]}
---
name: a namespace gets nothing from one that it has not named
parent:
  metadata: {namespace: stranger, labels: {reflector.example.com/to: apps}}
objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {reflector.example.com/from: default, reflector.example.com/group: apps}}
expect:
  absent: [copy]
