# A web application: Deployment, Service and disruption budget, and an Ingress and an autoscaler if asked for.
watch:
  apiVersion: apps.example.com/v1alpha1
  kind: WebApp
crd:
  types:
    Ingress:
      host: string | required=true
      className: string
      tlsSecret: string | description="A Secret with the host's certificate. With it the URL is https."
    Autoscale:
      min: integer | default=2 minimum=1
      max: integer | required=true minimum=1
      cpu: integer | default=80 minimum=1 description="Target use, in percent of the CPU requested"
  spec:
    image: string | required=true
    port: integer | default=8080 minimum=1 maximum=65535 description="The port that the image listens on"
    healthPath: string | pattern="^/" description="Path of the readiness check. Without it, an open port counts."
    replicas: integer | default=2 minimum=0 description="How many pods, while autoscale is absent"
    env: "[]k8s.EnvVar"
    envFrom: "[]k8s.EnvFromSource"
    resources: k8s.ResourceRequirements
    sidecars: "[]k8s.Container"
    ingress: Ingress
    autoscale: Autoscale
  status:
    url: string
    replicas: integer
    selector: string
  validations:
    - rule: "!has(self.autoscale) || self.autoscale.min <= self.autoscale.max"
      message: autoscale.min must not exceed autoscale.max
  scale: {spec: .spec.replicas, status: .status.replicas, selector: .status.selector}
  columns: {Pods: .status.replicas, URL: .status.url}

vars:
  labels: {app.kubernetes.io/name: webapp, app.kubernetes.io/instance: "{{ metadata.name }}"}
  # Every mention of a Secret in env and envFrom, the sidecars' too.
  secretRefs: "{{ spec | jsonpath('$..secretKeyRef') + spec | jsonpath('$..secretRef') }}"
  secrets: "{{ [lookups.secrets, lookups.optionalSecrets] | jsonpath('$[*][*]') }}"
  # The UIDs are salt: who can read pods but not Secrets cannot test guesses against the checksum.
  checksum: "{{ [vars.secrets | jsonpath('$[*].data'), vars.secrets | jsonpath('$[*].metadata.uid')] | to_json | sha256 }}"

lookups:
  secrets:
    apiVersion: v1
    kind: Secret
    for: ref in vars.secretRefs | rejectattr('optional')
    name: "{{ ref.name }}"
  optionalSecrets:
    apiVersion: v1
    kind: Secret
    for: ref in vars.secretRefs | selectattr('optional')
    name: "{{ ref.name }}"
    optional: true

children:
  deployment:
    ignore: "{{ ['.spec.replicas'] if spec.autoscale else [] }}"
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: "{{ spec.autoscale.min if spec.autoscale else spec.replicas }}"
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata:
            labels: "{{ vars.labels }}"
            annotations: {checksum/secrets: "{{ vars.checksum }}"}
          spec:
            containers:
              - name: app
                image: "{{ spec.image }}"
                ports: [{name: http, containerPort: "{{ spec.port }}"}]
                env: "{{ spec.env }}"
                envFrom: "{{ spec.envFrom }}"
                resources: "{{ spec.resources }}"
                readinessProbe:
                  httpGet: {$if: spec.healthPath, port: http, path: "{{ spec.healthPath }}"}
                  tcpSocket: {$if: not spec.healthPath, port: http}
              - $merge: spec.sidecars

  service:
    template:
      apiVersion: v1
      kind: Service
      spec:
        selector: "{{ vars.labels }}"
        ports: [{name: http, port: 80, targetPort: http}]

  budget:
    template:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      spec:
        maxUnavailable: 1
        selector: {matchLabels: "{{ vars.labels }}"}

  ingress:
    if: spec.ingress
    template:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      spec:
        ingressClassName: "{{ spec.ingress.className }}"
        tls:
          - $if: spec.ingress.tlsSecret
            hosts: ["{{ spec.ingress.host }}"]
            secretName: "{{ spec.ingress.tlsSecret }}"
        rules:
          - host: "{{ spec.ingress.host }}"
            http:
              paths:
                - path: /
                  pathType: Prefix
                  backend: {service: {name: "{{ metadata.name }}", port: {name: http}}}

  autoscaler:
    if: spec.autoscale
    template:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "{{ metadata.name }}"}
        minReplicas: "{{ spec.autoscale.min }}"
        maxReplicas: "{{ spec.autoscale.max }}"
        metrics:
          - type: Resource
            resource: {name: cpu, target: {type: Utilization, averageUtilization: "{{ spec.autoscale.cpu }}"}}

status:
  url: >-
    {{ 'https' if spec.ingress.tlsSecret else 'http' }}://{{
    spec.ingress.host | default(metadata.name ~ '.' ~ metadata.namespace ~ '.svc') }}
  replicas: "{{ children.deployment.status.replicas | default(0) }}"
  selector: "app.kubernetes.io/name=webapp,app.kubernetes.io/instance={{ metadata.name }}"
