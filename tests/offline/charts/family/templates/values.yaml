apiVersion: v1
kind: ConfigMap
metadata: {name: values}
values: {{ toJson .Values }}
subcharts: {{ keys .Subcharts | sortAlpha | toJson }}
dependencies: {{ toJson .Chart.Dependencies }}
{{- with .Subcharts.cache }}
cache: {{ include "name" . }}
{{- end }}
