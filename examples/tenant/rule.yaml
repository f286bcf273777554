# A team's namespace, with a quota, access for its members, and the platform's pull Secret.
watch:
  apiVersion: platform.example.com/v1alpha1
  kind: Tenant
crd:
  scope: Cluster
  types:
    Member:
      name: string | required=true
      kind: string | default="User" enum="User,Group"
      role: string | default="edit" enum="view,edit,admin"
  spec:
    members: "[]Member | listType=map listMapKey=name"
    quota:
      cpu: quantity | default="4"
      memory: quantity | default="8Gi"
      pods: integer | default=50 minimum=0
    pullSecret: boolean | default=true description="Copy the platform's pull Secret into the namespace"
    deleteNamespace: boolean | default=false description="Delete the namespace, and all in it, with the Tenant"
  columns: {Pods: .status.pods}

# Whoever installs the operator chooses the Secret. If a Tenant could, it could ask for any Secret in the cluster.
env:
  PULL_SECRET_NAMESPACE: platform
  PULL_SECRET_NAME: registry

# Kubernetes lets the operator hand out a role only if it holds the role or may bind it.
permissions:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [view, edit, admin]
    verbs: [bind]

lookups:
  pullSecret:
    if: spec.pullSecret
    apiVersion: v1
    kind: Secret
    namespace: "{{ env.PULL_SECRET_NAMESPACE }}"
    name: "{{ env.PULL_SECRET_NAME }}"

children:
  # A namespace that exists already is a conflict. All else comes after it, so a Tenant named kube-system gets nothing.
  namespace:
    delete: "{{ 'cascade' if spec.deleteNamespace else 'retain' }}"
    template:
      apiVersion: v1
      kind: Namespace
      metadata:
        labels: {pod-security.kubernetes.io/enforce: baseline}

  quota:
    after: [namespace]
    template:
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: tenant, namespace: "{{ metadata.name }}"}
      spec:
        hard:
          requests.cpu: "{{ spec.quota.cpu }}"
          requests.memory: "{{ spec.quota.memory }}"
          pods: "{{ spec.quota.pods }}"

  # Under a quota, a pod that requests nothing is refused.
  defaults:
    after: [namespace]
    template:
      apiVersion: v1
      kind: LimitRange
      metadata: {name: tenant, namespace: "{{ metadata.name }}"}
      spec:
        limits: [{type: Container, defaultRequest: {cpu: 50m, memory: 64Mi}}]

  members:
    for: member in spec.members
    after: [namespace]
    # A binding's role cannot change.
    update: recreate
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: "member-{{ member.name | dns_name }}", namespace: "{{ metadata.name }}"}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ member.role }}"}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: "{{ member.kind }}", name: "{{ member.name }}"}]

  pullSecret:
    if: spec.pullSecret
    after: [namespace]
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: registry, namespace: "{{ metadata.name }}"}
      type: kubernetes.io/dockerconfigjson
      data: "{{ lookups.pullSecret.data }}"

  # Kubernetes makes this account in every namespace. Pods that name no other pull with its Secrets.
  account:
    after: [namespace]
    adopt: true
    delete: retain
    template:
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: default, namespace: "{{ metadata.name }}"}
      imagePullSecrets: [{$if: spec.pullSecret, name: registry}]

status:
  namespace: "{{ children.namespace.metadata.name }}"
  pods: "{{ children.quota.status.used.pods | default(0) }}/{{ spec.quota.pods }}"

conditions:
  Full:
    when: (children.quota.status.used.pods | default(0) | int) >= spec.quota.pods
    reason: PodQuota
    message: "The quota allows {{ spec.quota.pods }} pods"
