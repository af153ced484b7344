{{/* At most 40 characters, so that every name made from it fits a label. */}}
{{- define "effission.name" -}}
{{- $name := ternary .Release.Name (printf "%s-effission" .Release.Name) (contains "effission" .Release.Name) -}}
{{- .Values.fullnameOverride | default ($name | replace "." "-" | trunc 40 | trimAll "-") -}}
{{- end }}

{{- define "effission.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Packages hold this, with no port: Fission's CLI writes the same from the Service's name. After a takeover they go on naming Fission's, so that there is a way back. */}}
{{- define "effission.storeUrl" -}}
http://{{ if .Values.takeover }}storagesvc{{ else }}{{ include "effission.name" . }}-store{{ end }}.{{ .Release.Namespace }}
{{- end }}

{{/* Takes (list root component). Fission's name for it, if it has one and `fissionNames` is set. */}}
{{- define "effission.fissionName" -}}
{{- if (first .).Values.fissionNames -}}
{{- get (dict "router" "router" "executor" "executor" "store" "storagesvc") (last .) -}}
{{- end -}}
{{- end }}

{{/* None of these is a label that Fission's own Services select. */}}
{{- define "effission.selector" -}}
app.kubernetes.io/name: effission
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "effission.labels" -}}
{{ include "effission.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list root suffix [namespace]). The namespace "" is for cluster-wide objects. */}}
{{- define "effission.metadata" -}}
{{- $ := first . -}}
name: {{ include "effission.name" $ }}-{{ index . 1 }}
{{- with ternary (last .) $.Release.Namespace (eq (len .) 3) }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "effission.labels" $ | nindent 2 }}
{{- end }}
