{{- range list "syntax" "objects" "printing" "strings" "lists" "maps" "numbers" "patterns" "dates" "versions" "formats" "addresses" "secrets" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
lines:
  {{- range include . $ | trim | splitList "\n" }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
