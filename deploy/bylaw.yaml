apiVersion: v1
kind: Namespace
metadata:
  name: bylaw-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    bylaw.dev/digest: 0ff0d63b2ab4d392
  labels:
    app.kubernetes.io/managed-by: bylaw
  name: demoes.demoapp.my.domain
spec:
  group: demoapp.my.domain
  names:
    kind: Demo
    plural: demoes
    singular: demo
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A Demo, kept by bylaw.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            properties:
              image:
                default: nginx:latest
                type: string
              size:
                description: How many pods
                minimum: 0
                type: integer
            required:
            - size
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is observed.
            properties:
              bylaw:
                description: The engine's record of this parent's children.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Ready, Reconciling, Stalled, and the rule's own conditions.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    bylaw.dev/digest: b41d0d7c4dabc22c
  labels:
    app.kubernetes.io/managed-by: bylaw
  name: mackerels.kirishikistudios.com
spec:
  group: kirishikistudios.com
  names:
    kind: Mackerel
    plural: mackerels
    singular: mackerel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Mackerel, kept by bylaw.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: What is wanted.
            properties:
              apiKeySecret:
                default: {}
                properties:
                  key:
                    default: apikey
                    type: string
                  name:
                    default: mackerel
                    description: The Secret that holds the API key
                    type: string
                type: object
              image:
                default: mackerel/mackerel-agent:latest
                type: string
              role:
                default: kubernetes:node
                description: The hosts' service and role in Mackerel
                type: string
              size:
                description: Unused, since every node runs one agent
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is observed.
            properties:
              bylaw:
                description: The engine's record of this parent's children.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Ready, Reconciling, Stalled, and the rule's own conditions.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    bylaw.dev/digest: 32dee9f022ca0c0b
  labels:
    app.kubernetes.io/managed-by: bylaw
  name: memcacheds.cache.example.com
spec:
  group: cache.example.com
  names:
    kind: Memcached
    plural: memcacheds
    singular: memcached
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Memcached, kept by bylaw.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: What is wanted.
            properties:
              containerPort:
                default: 11211
                description: The port that memcached listens on
                maximum: 65535
                minimum: 1
                type: integer
              size:
                default: 3
                description: How many pods
                maximum: 5
                minimum: 1
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is observed.
            properties:
              bylaw:
                description: The engine's record of this parent's children.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Ready, Reconciling, Stalled, and the rule's own conditions.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    bylaw.dev/digest: 36ec673c79a5c9da
  labels:
    app.kubernetes.io/managed-by: bylaw
  name: ochacaves.ochacafe.oracle.com
spec:
  group: ochacafe.oracle.com
  names:
    kind: Ochacafe
    plural: ochacaves
    singular: ochacafe
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Ochacafe, kept by bylaw.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            properties:
              image:
                description: The image that the pods run
                type: string
              size:
                description: How many pods
                minimum: 0
                type: integer
            required:
            - image
            - size
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is observed.
            properties:
              bylaw:
                description: The engine's record of this parent's children.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Ready, Reconciling, Stalled, and the rule's own conditions.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    bylaw.dev/digest: 8c9c20a118943c61
  labels:
    app.kubernetes.io/managed-by: bylaw
  name: starts.install.sios.nginx.testing
spec:
  group: install.sios.nginx.testing
  names:
    kind: Start
    plural: starts
    singular: start
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A Start, kept by bylaw.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: What is wanted.
            properties:
              deploymentName:
                default: nginx-sample
                type: string
              foo:
                description: Accepted and unused
                type: string
              image:
                default: nginx:latest
                description: An image that serves on port 80
                type: string
              serviceName:
                default: nginx-service
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is observed.
            properties:
              bylaw:
                description: The engine's record of this parent's children.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Ready, Reconciling, Stalled, and the rule's own conditions.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw
  namespace: bylaw-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw
  namespace: bylaw-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - bylaw
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw
  namespace: bylaw-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bylaw
subjects:
- kind: ServiceAccount
  name: bylaw
  namespace: bylaw-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - demoes.demoapp.my.domain
  - mackerels.kirishikistudios.com
  - memcacheds.cache.example.com
  - ochacaves.ochacafe.oracle.com
  - starts.install.sios.nginx.testing
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - get
  - patch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cache.example.com
  resources:
  - memcacheds
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cache.example.com
  resources:
  - memcacheds/status
  verbs:
  - patch
- apiGroups:
  - cache.example.com
  resources:
  - memcacheds/finalizers
  verbs:
  - update
- apiGroups:
  - demoapp.my.domain
  resources:
  - demoes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - demoapp.my.domain
  resources:
  - demoes/status
  verbs:
  - patch
- apiGroups:
  - demoapp.my.domain
  resources:
  - demoes/finalizers
  verbs:
  - update
- apiGroups:
  - install.sios.nginx.testing
  resources:
  - starts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - install.sios.nginx.testing
  resources:
  - starts/status
  verbs:
  - patch
- apiGroups:
  - install.sios.nginx.testing
  resources:
  - starts/finalizers
  verbs:
  - update
- apiGroups:
  - kirishikistudios.com
  resources:
  - mackerels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kirishikistudios.com
  resources:
  - mackerels/status
  verbs:
  - patch
- apiGroups:
  - kirishikistudios.com
  resources:
  - mackerels/finalizers
  verbs:
  - update
- apiGroups:
  - ochacafe.oracle.com
  resources:
  - ochacaves
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ochacafe.oracle.com
  resources:
  - ochacaves/status
  verbs:
  - patch
- apiGroups:
  - ochacafe.oracle.com
  resources:
  - ochacaves/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bylaw:bylaw-system
subjects:
- kind: ServiceAccount
  name: bylaw
  namespace: bylaw-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system:records
rules:
- apiGroups:
  - demoapp.my.domain
  resources:
  - demoes
  verbs:
  - patch
- apiGroups:
  - install.sios.nginx.testing
  resources:
  - starts
  verbs:
  - patch
- apiGroups:
  - kirishikistudios.com
  resources:
  - mackerels
  verbs:
  - patch
- apiGroups:
  - ochacafe.oracle.com
  resources:
  - ochacaves
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system:records
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bylaw:bylaw-system:records
subjects:
- kind: ServiceAccount
  name: bylaw
  namespace: bylaw-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system:release-memcached
rules:
- apiGroups:
  - cache.example.com
  resources:
  - memcacheds
  verbs:
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw:bylaw-system:release-memcached
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bylaw:bylaw-system:release-memcached
subjects:
- kind: ServiceAccount
  name: bylaw
  namespace: bylaw-system
---
apiVersion: v1
data:
  demo.yaml: |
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
  mackerel.yaml: |
    # Mackerel: the Mackerel monitoring agent on every node.
    watch:
      apiVersion: kirishikistudios.com/v1alpha1
      kind: Mackerel
    crd:
      spec:
        size: integer | description="Unused, since every node runs one agent"
        image: string | default="mackerel/mackerel-agent:latest"
        role: string | default="kubernetes:node" description="The hosts' service and role in Mackerel"
        apiKeySecret: # the key itself stays in a Secret, out of the parent
          name: string | default="mackerel" description="The Secret that holds the API key"
          key: string | default="apikey"
    vars:
      labels: {app: mackerel-agent, Mackerel_cr: "{{ metadata.name }}"}
    lookups:
      pods: {apiVersion: v1, kind: Pod, selector: {app: mackerel-agent, Mackerel_cr: "{{ metadata.name }}"}}
    children:
      daemonset:
        template:
          apiVersion: apps/v1
          kind: DaemonSet
          metadata: {labels: "{{ vars.labels }}"}
          spec:
            selector: {matchLabels: "{{ vars.labels }}"}
            template:
              metadata: {labels: "{{ vars.labels }}"}
              spec:
                containers:
                  - name: mackerel-agent
                    image: "{{ spec.image }}"
                    env:
                      - {name: apikey, valueFrom: {secretKeyRef: "{{ spec.apiKeySecret }}"}}
                      - {name: opts, value: "-role={{ spec.role }}"}
                      - {name: enable_docker_plugin, value: "1"}
                    volumeMounts:
                      - {name: docker-sock, mountPath: /var/run/docker.sock}
                      - {name: mackerel-id, mountPath: /var/lib/mackerel-agent/}
                volumes:
                  - {name: docker-sock, hostPath: {path: /var/run/docker.sock}}
                  - {name: mackerel-id, hostPath: {path: /var/lib/mackerel-agent/}}
    status:
      nodes: "{{ lookups.pods | jsonpath('$[*].metadata.name') }}"
  memcached.yaml: |
    # Memcached: a locked-down cache, with conditions of its own and a notice of its deletion.
    watch:
      apiVersion: cache.example.com/v1alpha1
      kind: Memcached
    crd:
      spec:
        size: integer | default=3 minimum=1 maximum=5 description="How many pods"
        containerPort: integer | default=11211 minimum=1 maximum=65535 description="The port that memcached listens on"
    env: # read from the operator's environment, with this default
      MEMCACHED_IMAGE: memcached:1.6-alpine
    vars:
      labels:
        app.kubernetes.io/name: memcached
        app.kubernetes.io/instance: "{{ metadata.name }}"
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
                securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
                containers:
                  - name: memcached
                    image: "{{ env.MEMCACHED_IMAGE }}"
                    command: [memcached, -m, "64", -o, modern, -v, -p, "{{ spec.containerPort }}"]
                    ports: [{name: memcached, containerPort: "{{ spec.containerPort }}"}]
                    securityContext:
                      runAsUser: 1001
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
    conditions:
      Available:
        when: children.deployment is ready
        reason: "{{ 'DeploymentReady' if children.deployment is ready else 'DeploymentNotReady' }}"
      Degraded:
        when: deleting
        reason: "{{ 'Finalizing' if deleting else 'Running' }}"
    finalize: {} # hold a deleted parent just long enough to report it
  nginx.yaml: |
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
  ochacafe.yaml: |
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
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw-rules
  namespace: bylaw-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw-metrics
  namespace: bylaw-system
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: bylaw
    app.kubernetes.io/name: bylaw
  name: bylaw
  namespace: bylaw-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: bylaw
      app.kubernetes.io/instance: bylaw
      app.kubernetes.io/name: bylaw
  template:
    metadata:
      labels:
        app.kubernetes.io/component: bylaw
        app.kubernetes.io/instance: bylaw
        app.kubernetes.io/name: bylaw
    spec:
      containers:
      - args:
        - run
        - --rules=/rules
        - --leader-elect
        - --leader-election-id=bylaw
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        image: bylaw:latest
        livenessProbe:
          failureThreshold: 12
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        name: bylaw
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: probes
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 20m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /rules
          name: rules
          readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: bylaw
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: bylaw
            app.kubernetes.io/instance: bylaw
            app.kubernetes.io/name: bylaw
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: bylaw-rules
        name: rules
