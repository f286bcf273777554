name: the port is in the command as text, and in the ports as a number
parent:
  spec: {containerPort: 11311}
expect:
  children:
    deployment: {spec: {replicas: 3}}
  paths:
    children.deployment..command[-1]: "11311"
    children.deployment..containerPort: 11311
---
name: the image comes from the operator's environment
parent: {}
env: {MEMCACHED_IMAGE: "memcached:1.7"}
expect:
  paths:
    children.deployment..image: memcached:1.7
---
name: it is not Available while its pods start
parent: ../examples/memcached.yaml
expect:
  conditions:
    Available: {status: false, reason: DeploymentNotReady}
    Ready: false
---
name: it is Available once they are ready
parent: ../examples/memcached.yaml
assumeReady: true
expect:
  conditions: {Available: true, Ready: true, Degraded: false}
---
name: a deleted parent reports that it is Degraded
parent: {}
deleting: true
expect:
  conditions:
    Degraded: {status: true, reason: Finalizing}
---
name: more than five pods are refused
parent:
  spec: {size: 6}
expect:
  error: "spec.size: must be at most 5"
