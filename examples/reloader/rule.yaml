# Rolls the pods of a labelled Deployment when a ConfigMap or a Secret that they use changes.
name: reloader
watch:
  apiVersion: apps/v1
  kind: Deployment
  selector: {reloader.example.com/enabled: "true"}

vars:
  # From volumes, `envFrom` and `env`. What the pod can do without is left out, since it may be missing.
  configMaps: >-
    {{ spec | jsonpath('$..["configMap","configMapRef","configMapKeyRef"]') | rejectattr('optional') | list }}
  secrets: >-
    {{ spec | jsonpath('$..["secret","secretRef","secretKeyRef"]') | rejectattr('optional') | list }}

# While one of these is missing the patch waits, so no pod is replaced by one that could not start.
lookups:
  configMaps:
    for: name in vars.configMaps | map(attribute='name') | unique | sort
    apiVersion: v1
    kind: ConfigMap
    name: "{{ name }}"
  secrets:
    for: name in vars.secrets | jsonpath('$[*]["name","secretName"]') | unique | sort
    apiVersion: v1
    kind: Secret
    name: "{{ name }}"

patches:
  roll:
    force: true # `kubectl rollout undo` brings an old sum back
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        template:
          metadata:
            annotations:
              reloader.example.com/config: >-
                {{ lookups.configMaps | jsonpath('$[*]["data","binaryData"]') | sha256 }}
              # With the UIDs in it, whoever can read only the Deployment cannot test guesses against the sum.
              reloader.example.com/secrets: >-
                {{ [lookups.secrets | jsonpath('$[*].metadata.uid'), lookups.secrets | jsonpath('$[*].data')] | sha256 }}
