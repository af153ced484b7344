{{- if has .Release.Namespace .Values.namespaces }}
{{- fail (printf "%s cannot be served, because functions there could read effission's keys: install into a namespace of its own" .Release.Namespace) }}
{{- end }}
{{- if and (eq .Values.scope "namespaced") (not .Values.namespaces) }}
{{- fail "with scope=namespaced, namespaces must list at least one" }}
{{- end }}
{{- if and .Values.router.enabled (not .Values.executor.enabled) (not .Values.router.executorUrl) }}
{{- fail "with executor.enabled=false, router.executorUrl must name another executor" }}
{{- end }}
{{- if and .Values.router.auth.enabled (not .Values.router.auth.existingSecret) }}
{{- fail "router.auth.enabled needs router.auth.existingSecret" }}
{{- end }}
