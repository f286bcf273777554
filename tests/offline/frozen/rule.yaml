# Every key of format 1. Rules like this one are in use, so nothing here is ever changed or removed.
library: shared
vars: {labels: {app: "{{ metadata.name }}"}}
types: {Port: {name: string | required=true, number: integer | default=80}}
---
format: 1
name: widget
formerly: [gadget]
watch: {apiVersion: test.example/v1, kind: Widget, selector: "!ignored"}
use: [shared]
crd:
  plural: widgets
  scope: Namespaced
  shortNames: [wd]
  categories: [all]
  allowBreaking: false
  columns: {Size: .spec.size}
  scale: {spec: .spec.size, status: .status.size, selector: .status.selector}
  validations: [{rule: self.size != 13, message: unlucky}]
  types: {Name: 'string | pattern="^[a-z]+$" minLength=1 maxLength=9'}
  spec:
    size: integer | default=2 minimum=0 maximum=99 description="How many"
    mode: string | enum="fast,safe" default=safe immutable=true
    ratio: float | default=0.25 validation="self < 1.0"
    debug: boolean | default=true
    names: "[]Name | uniqueItems=true minItems=1 maxItems=3"
    ports: "[]Port | listType=map listMapKey=name"
    env: map[string]string
    data: object
    limits: {cpu: quantity | default="500m", surge: intOrString}
  status: {size: integer, selector: string}
env: {REGISTRY: registry.example}
vars:
  config: |
    {% for key, value in spec.env | items %}
      {{ key }}={{ value | urlencode }}
    {% endfor %}
    {{ spec.debug }} {{ spec.ratio }} {{ 6 / 2 }} {{ 1e21 }} {{ spec.data }} {{ [1, true] | join("+") }}
    {{ "A long.Name" | dns_name }} {{ ("x" * 30) | dns_name(length=20) }} {{ "%05.1f" | format(2.55) }}
    {{ spec.data | to_json }} {{ spec.data | tojson }}
    {{ spec.data | to_yaml }}
lookups:
  settings: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: shared, crossNamespace: true, optional: true}
  peers: {apiVersion: test.example/v1, kind: Peer, plural: peers, for: name in spec.names, if: spec.debug, selector: {app: "{{ name }}"}}
children:
  config:
    adopt: true
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {labels: {$merge: vars.labels, size: "{{ spec.size }}"}, annotations: {sum: "{{ vars.config | sha256 }}"}}
      data: {config: "{{ vars.config }}"}
  secret:
    generate: {password: {length: 12}}
    template: {apiVersion: v1, kind: Secret, stringData: {url: "db://{{ generated.password }}"}}
  claim:
    update: once
    delete: cascade
    template: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: 1Gi}}}}
  thing:
    for: name in spec.names
    if: name != 'skipped'
    after: [config]
    ready: self.spec.replicas > 0
    update: recreate
    ignore: [.spec.replicas]
    plural: things
    template:
      apiVersion: test.example/v1
      kind: Thing
      metadata: {name: "{{ name }}"}
      spec:
        replicas: "{{ spec.size }}"
        image: "{{ env.REGISTRY }}/thing"
        mode: 0644
        ports: [{$for: port in spec.ports, $if: port.number, "{{ port.name }}": "{{ port.number }}"}]
  role:
    crossNamespace: true
    template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
status:
  size: "{{ children.thing | jsonpath('$[*].spec.replicas') | sum }}"
  selector: "app={{ parent.metadata.name }}"
conditions:
  Configured: {when: children.config is ready and not deleting, reason: Written, message: "{{ spec.mode }} mode"}
finalize:
  timeout: 1h30m
  children:
    last: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: last}}}
permissions: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate]}]
rollout: {batch: 10, timeout: 5m}
