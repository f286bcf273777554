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
