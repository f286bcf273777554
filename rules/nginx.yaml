# Start: one nginx behind a Service, under names that the parent may choose.
watch:
  apiVersion: install.sios.nginx.testing/v1
  kind: Start
crd:
  spec:
    foo: string | description="Accepted and unused"
    image: string | default="nginx:latest" description="An image that serves on port 80"
    deploymentName: string | default="nginx-sample"
    serviceName: string | default="nginx-service"
vars:
  labels: {app: "{{ spec.deploymentName }}"}
children:
  deployment:
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: "{{ spec.deploymentName }}"} # renaming it prunes the old one
      spec:
        replicas: 1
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
      metadata: {name: "{{ spec.serviceName }}"}
      spec: {selector: "{{ vars.labels }}", ports: [{port: 8080, targetPort: 80}]}
