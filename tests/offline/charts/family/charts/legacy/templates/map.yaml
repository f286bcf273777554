apiVersion: v1
kind: ConfigMap
metadata: {name: legacy}
files: {{ range $path, $_ := .Files }}{{ $path }}{{ end }}
chart: {{ .Chart.APIVersion }} {{ .Chart.IsRoot }}
