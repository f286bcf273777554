# {"name": "web", "env": {"A": "1"}, "ports": [80, 443]}
watch: {apiVersion: a.example/v1, kind: A, selector: "!off"}
vars:
  a: "{{ spec.ports | map('string') | join(',') | b64encode | b64decode | sha256 | dns_name(length=20) }}"
  b: "{{ spec.env | merge({'B': [1, 2.5, none]}) | to_yaml | from_yaml | to_json | from_json | jsonpath('..B[*]') }}"
  c: "{% macro m(x) %}{{ x * 2 ~ true }}{% endmacro %}{% for p in spec.ports[1:] if p is even %}{{ m(p) }}{% endfor %}"
  d: [{$for: "k, v in spec.env | items", $if: v, "{{ k }}": "{{ '%5s' | format(v) }}"}, {$merge: range(3)}]
children:
  a: {for: p in spec.ports, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "a{{ p }}"}, data: {a: "{{ vars }}."}}}
conditions:
  Up: {when: children.a is ready, reason: Up}
rollout: {batch: 2, timeout: 1m}
