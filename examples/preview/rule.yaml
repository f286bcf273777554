# A branch's own copy of an application, in a namespace of its own. It sleeps out of hours, and is deleted after some days.
watch:
  apiVersion: previews.example.com/v1alpha1
  kind: Preview
crd:
  scope: Cluster
  spec:
    image: string | required=true
    port: integer | default=80 minimum=1 maximum=65535
    ttl: duration | default="3d" description="How long after its creation it is deleted"
    hours:
      start: string | default="0 8 * * 1-5" description="When it wakes, in cron's notation"
      stop: string | default="0 19 * * *" description="When it goes to sleep"
      zone: string | default="UTC"
  columns: {Awake: .status.awake, Expires: .status.expires}

vars:
  namespace: "{{ ('preview-' ~ metadata.name) | dns_name }}"
  awake: "{{ between(spec.hours.start, spec.hours.stop, spec.hours.zone) }}"
  expires: "{{ metadata.creationTimestamp | later(spec.ttl) }}"

expire: "{{ vars.expires }}"

children:
  # Whatever else was put in it goes with it.
  namespace:
    delete: cascade
    template:
      apiVersion: v1
      kind: Namespace
      metadata:
        name: "{{ vars.namespace }}"
        labels: {pod-security.kubernetes.io/enforce: baseline}

  quota:
    after: [namespace]
    template:
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: preview, namespace: "{{ vars.namespace }}"}
      spec: {hard: {pods: "10", persistentvolumeclaims: "0"}}

  app:
    after: [namespace]
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: app, namespace: "{{ vars.namespace }}"}
      spec:
        replicas: "{{ 1 if vars.awake else 0 }}"
        selector: {matchLabels: {app: preview}}
        template:
          metadata: {labels: {app: preview}}
          spec:
            containers:
              - {name: app, image: "{{ spec.image }}", ports: [{name: http, containerPort: "{{ spec.port }}"}]}

  service:
    after: [namespace]
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: app, namespace: "{{ vars.namespace }}"}
      spec: {selector: {app: preview}, ports: [{port: 80, targetPort: http}]}

status:
  awake: "{{ vars.awake }}"
  expires: "{{ vars.expires }}"
  url: "http://app.{{ vars.namespace }}.svc"
