apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Template.Name }}}
values: {{ toJson .Values }}
