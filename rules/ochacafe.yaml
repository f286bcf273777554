# Ochacafe: any image at any size, reporting the nodes that it runs on.
watch:
  apiVersion: ochacafe.oracle.com/v1alpha1
  kind: Ochacafe
crd:
  plural: ochacaves
  spec:
    size: integer | required=true minimum=0 description="How many pods"
    image: string | required=true description="The image that the pods run"
vars:
  labels: {app: ochacafe, ochacafe_cr: "{{ metadata.name }}"}
lookups: # watched: the status follows as pods come and go
  pods: {apiVersion: v1, kind: Pod, selector: {app: ochacafe, ochacafe_cr: "{{ metadata.name }}"}}
children:
  deployment:
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {labels: "{{ vars.labels }}"}
      spec:
        replicas: "{{ spec.size }}"
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata: {labels: "{{ vars.labels }}"}
          spec:
            containers:
              - {name: ochacafe-app, image: "{{ spec.image }}", ports: [{containerPort: 80}]}
status:
  nodes: "{{ lookups.pods | jsonpath('$[*].spec.nodeName') | unique | sort }}"
