{{- define "shared.workloadVersion" -}}
{{- if .Capabilities.APIVersions.Has "apps/v1" -}}
{{- print "apps/v1" -}}
{{- else -}}
apps/v1beta2
{{- end -}}
{{- end -}}

{{- define "shared.service" -}}
apiVersion: v1
kind: Service
metadata: {name: {{ include "name" . }}}
{{- end -}}

{{- define "shared.unused" -}}
apiVersion: v1
kind: Namespace
metadata: {name: unused}
{{- end -}}
