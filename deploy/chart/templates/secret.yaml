{{- /* An upgrade keeps the values: new ones would lock out running pods and replace those that use Secrets. */}}
{{- $name := printf "%s-internal" (include "effission.name" .) }}
{{- $kept := get (lookup "v1" "Secret" .Release.Namespace $name) "data" | default dict }}
{{- if not (and .Values.revisionKey.existingSecret .Values.internalAuth.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "effission.metadata" (list . "internal") | nindent 2 }}
data:
  {{- range list "secret" "revisionKey" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
