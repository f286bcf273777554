# {"size": 2, "port": {"name": "a"}, "tags": ["a"]}
library: shared
types: {Port: {name: string | required=true pattern="^[a-z]+$" maxLength=9}}
---
watch: {apiVersion: a.example/v1, kind: A}
use: [shared]
crd:
  spec:
    size: &size integer | default=1 minimum=0 maximum=9 validation="self != 3" immutable=true
    port: Port
    tags: '[]string | uniqueItems=true maxItems=3'
    more: {<<: {size: *size}, cpu: quantity, mode: 'string | enum="a,b" default=a', env: 'map[string]float'}
  validations: [{rule: self.size > 0, message: small}]
  columns: {Size: .spec.size}
children:
  a: {generate: {p: {length: 8}}, template: {apiVersion: v1, kind: Secret, stringData: {p: "{{ generated.p }}"}}}
