# Demo: a number of nginx pods behind a Service.
watch:
  apiVersion: demoapp.my.domain/v1
  kind: Demo
crd:
  plural: demoes
  spec:
    size: integer | required=true minimum=0 description="How many pods"
    image: string | default="nginx:latest"
  columns: {Size: .spec.size}
vars:
  labels: {app: "{{ metadata.name }}"}
lookups:
  pods: {apiVersion: v1, kind: Pod, selector: {app: "{{ metadata.name }}"}}
children:
  deployment:
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: "{{ spec.size }}" # a lone expression keeps its type: this is a number
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata: {labels: "{{ vars.labels }}"}
          spec:
            containers:
              - {name: nginx, image: "{{ spec.image }}", ports: [{containerPort: 80}]}
  service:
    template:
      apiVersion: v1
      kind: Service
      spec: {selector: "{{ vars.labels }}", ports: [{port: 80}]}
status:
  nodes: "{{ lookups.pods | jsonpath('$[*].metadata.name') }}"
