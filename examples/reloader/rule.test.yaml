name: each sum follows its objects' data, and nothing else
parent: web.yaml
expect:
  paths:
    patches.roll..annotations['reloader.example.com/config']: 769d728b5e5ba58ad6ae9aeea853892268987e9b765f60fc1a62d490b7213a8a
steps:
  - objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: web-settings, labels: {team: a}}}
    expect:
      paths:
        patches.roll..annotations['reloader.example.com/config']: 769d728b5e5ba58ad6ae9aeea853892268987e9b765f60fc1a62d490b7213a8a
  - objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: web-settings}, data: {GREETING: hi}}
    expect:
      paths:
        patches.roll..annotations['reloader.example.com/config']: b682ef2d160ba6e6f9a409ead8936d75cd813da7e9d866eadf8a8a73e853cf0f
---
name: no pod is rolled while a Secret that it needs is missing
parent:
  metadata: {labels: {reloader.example.com/enabled: "true"}}
  spec: {template: {spec: {containers: [{name: web, envFrom: [{secretRef: {name: missing}}]}]}}}
expect:
  waiting: [roll]
---
name: an optional one may be missing
parent:
  metadata: {labels: {reloader.example.com/enabled: "true"}}
  spec: {template: {spec: {containers: [{name: web, envFrom: [{secretRef: {name: missing, optional: true}}]}]}}}
expect:
  waiting: []
  patches: {roll: {kind: Deployment}}
