# Rules whose children are applied, in the order of their ids, with the permissions that `manifests` derives.
says: "may not make this Role: it grants `get` on `pods`"
rule:
  children:
    a: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
---
# It holds what it grants: by a child, and by `permissions`.
rule:
  permissions: [{apiGroups: [apps], resources: ["*/scale"], resourceNames: [web], verbs: ["*"]}]
  children:
    a: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}
    b:
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: b}
        rules:
          - {apiGroups: [""], resources: [configmaps], verbs: [get, watch]}
          - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [web], verbs: [update]}
    c: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: b}}}
---
says: "it grants `update` on `deployments.apps`"
rule:
  permissions: [{apiGroups: [apps], resources: [deployments], resourceNames: [web], verbs: [update]}]
  children:
    a: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: c}, rules: [{apiGroups: [apps], resources: [deployments], verbs: [update]}]}}
---
# `escalate` is not enough to bind.
says: "may not bind this Role: it grants `get` on `pods`"
rule:
  permissions: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate]}]
  children:
    a: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: d}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
    b: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: d}, roleRef: {kind: Role, name: d}}}
---
rule:
  permissions: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: [e], verbs: [bind, escalate]}]
  children:
    a: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: e}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
    b: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: e}, roleRef: {kind: Role, name: e}}}
---
says: may not bind this Role
rule:
  permissions: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: [other], verbs: [bind]}]
  children:
    a: {template: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: f}, roleRef: {kind: Role, name: theirs}}}
---
says: whatever it aggregates
rule:
  children:
    a:
      crossNamespace: true
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: $ID-whole}
        aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $ID}}]}
---
rule:
  children:
    a:
      crossNamespace: true
      template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ID-open}, rules: [{nonResourceURLs: [/healthz, /apis/apps], verbs: [get]}]}
