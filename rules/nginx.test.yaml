name: the example gets the default names
parent: ../examples/nginx.yaml
expect:
  children:
    deployment: {metadata: {name: nginx-sample}, spec: {replicas: 1}}
    service: {metadata: {name: nginx-service}, spec: {ports: [{port: 8080, targetPort: 80}]}}
---
name: the Service follows a Deployment of another name
parent:
  spec: {deploymentName: front}
expect:
  children:
    deployment: {metadata: {name: front}}
    service: {spec: {selector: {app: front}}}
---
name: a name that a Service cannot have is an error
parent:
  spec: {serviceName: My Service}
expect:
  error: cannot be the name of a Service
