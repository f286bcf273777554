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
