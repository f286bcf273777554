apiVersion: {{ include "shared.workloadVersion" . }}
kind: {{ .Values.workload }}
metadata:
  name: {{ include "name" . }}
  annotations:
    checksum: {{ include (print .Template.BasePath "/values.yaml") . | sha256sum }}
{{- if eq .Values.workload "StatefulSet" }}
spec:
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
{{- end }}
---
{apiVersion: example.com/v1, kind: Zebra, metadata: {name: z}}
---
apiVersion: example.com/v1
kind: Ant
metadata: {name: a}
---
{{ include "shared.service" . }}
