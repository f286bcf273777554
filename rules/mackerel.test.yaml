name: the agent has the parent's role, and its key from a Secret
parent:
  spec: {role: "shop:web", apiKeySecret: {name: monitoring}}
expect:
  paths:
    children.daemonset..env[?(@.name=='opts')].value: -role=shop:web
    children.daemonset..secretKeyRef: {name: monitoring, key: apikey}
---
name: the status lists the agents
parent: ../examples/mackerel.yaml
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: agent-1, labels: {app: mackerel-agent, Mackerel_cr: example-mackerel}}
expect:
  status: {nodes: [agent-1]}
