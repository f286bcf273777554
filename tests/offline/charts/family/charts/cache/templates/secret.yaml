{{- define "name" }}replaced by the parent's{{ end }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "name" .) }}
apiVersion: v1
kind: Secret
metadata: {name: {{ include "name" . }}}
place: {{ toJson .Template }}
values: {{ toJson .Values }}
