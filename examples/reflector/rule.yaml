# Copies a labelled Secret to the namespaces that match, and withdraws the copies when they no longer do.
name: reflector
watch:
  apiVersion: v1
  kind: Secret
  selector: reflector.example.com/to

lookups:
  # Both sides agree: the Secret names a group, and a namespace names that group and the Secret's namespace.
  namespaces:
    apiVersion: v1
    kind: Namespace
    crossNamespace: true
    selector:
      reflector.example.com/from: "{{ metadata.namespace }}"
      reflector.example.com/group: "{{ metadata.labels['reflector.example.com/to'] }}"

children:
  copy:
    for: namespace in lookups.namespaces
    if: namespace.metadata.name != metadata.namespace
    crossNamespace: true
    prune: eager # a conflict in one namespace must not leave a credential in another
    update: recreate # a Secret's type cannot change
    template:
      apiVersion: v1
      kind: Secret
      metadata: {namespace: "{{ namespace.metadata.name }}"}
      type: "{{ parent.type }}"
      data: "{{ parent.data }}"
