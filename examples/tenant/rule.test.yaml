name: each member gets a binding to their role
parent: payments.yaml
expect:
  paths:
    children.members[*].roleRef.name: [admin, edit, view]
    children.members[*].subjects[0].kind: [Group, Group, User]
  children:
    quota: {metadata: {namespace: payments}, spec: {hard: {requests.cpu: "8"}}}
---
name: the copy of the pull Secret waits for the original
parent: payments.yaml
expect:
  waiting: [pullSecret]
---
name: the pull Secret is copied from where the operator's environment says
parent: payments.yaml
env: {PULL_SECRET_NAMESPACE: central}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: central}, stringData: {.dockerconfigjson: "{}"}}
expect:
  children:
    pullSecret: {metadata: {namespace: payments}, stringData: {.dockerconfigjson: "{}"}}
    account: {imagePullSecrets: [{name: registry}]}
---
name: a Tenant can do without members and a pull Secret
parent:
  spec: {pullSecret: false}
expect:
  absent: [members, pullSecret]
  children:
    account: {imagePullSecrets: []}
    namespace: {metadata: {annotations: {bylaw.dev/delete: retain}}}
---
name: it is Full when its pods reach the quota
parent:
  metadata: {name: small}
  spec: {quota: {pods: 2}}
objects:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: tenant, namespace: small}, status: {used: {pods: "2"}}}
expect:
  status: {pods: 2/2}
  conditions: {Full: true}
