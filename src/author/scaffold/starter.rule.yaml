# @KIND@: a web server that shows one page. Change anything: `bylaw check` finds the mistakes.
watch: # the parents
  apiVersion: @API_VERSION@
  kind: @KIND@

crd: # bylaw makes the CustomResourceDefinition from this, and installs it
  spec:
    message: string | required=true description="What the page says"
    replicas: integer | default=1 minimum=0 description="How many pods"
    image: string | default="nginx:1.28"
  columns: {Replicas: .spec.replicas, URL: .status.url} # for `kubectl get`

vars: # values to use more than once
  labels: {app: "{{ metadata.name }}"}

children: # made for each parent, and kept so; they get its name and namespace
  page:
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        index.html: "<h1>{{ spec.message | escape }}</h1>" # Jinja runs inside strings

  deployment:
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: "{{ spec.replicas }}" # a lone expression keeps its type: this is a number
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata: {labels: "{{ vars.labels }}"}
          spec:
            containers:
              - name: web
                image: "{{ spec.image }}"
                ports: [{containerPort: 80}]
                volumeMounts: [{name: page, mountPath: /usr/share/nginx/html}]
            volumes:
              - {name: page, configMap: {name: "{{ children.page.metadata.name }}"}}

  service:
    template:
      apiVersion: v1
      kind: Service
      spec: {selector: "{{ vars.labels }}", ports: [{port: 80}]}

status: # written to the parent, beside the conditions Ready, Reconciling and Stalled
  url: "http://{{ metadata.name }}.{{ metadata.namespace }}.svc"
