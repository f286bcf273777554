# What go-yaml reads, though YAML 1.2 does not.
apiVersion: v1
kind: ConfigMap
metadata:
  name: first
  name: reading
data:
  missing: "{{ .Values.absent }}"
  quoted: "goes on
at the margin"
  flow: [a,
b, {c: d}
  ]
  folded: >-
    one
    two

      three
  kept: |+
    text

  ? explicit
  : - value
  1: {on: 0o17, 1.5: 'it''s', "\x41\u00e9": [a: b]}
  whole: {{ .Values.million }}
---
# Nothing here.
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Secret, metadata: {name: listed}}
