{{- range $name, $weight := dict "c" -1 "b" 2 "a" 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: pre-install, Post-Delete,pre-rollback
    helm.sh/hook-weight: "{{ $weight }}"
    {{- if eq $name "a" }}
    helm.sh/hook-delete-policy: hook-succeeded,hook-failed
    {{- end }}
{{- end }}
