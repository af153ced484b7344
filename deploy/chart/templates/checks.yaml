{{- if has .Release.Namespace .Values.namespaces }}
{{- fail (printf "%s cannot be served, because functions there could read effission's keys: install into a namespace of its own" .Release.Namespace) }}
{{- end }}
{{- if and (eq .Values.scope "namespaced") (not .Values.namespaces) }}
{{- fail "with scope=namespaced, namespaces must list at least one" }}
{{- end }}
{{- if and (or .Values.router.enabled (include "effission.on" (list . "worker"))) (not .Values.executor.enabled) (not .Values.router.executorUrl) }}
{{- fail "with executor.enabled=false, router.executorUrl must name another executor" }}
{{- end }}
{{- if and .Values.router.auth.enabled (not .Values.router.auth.existingSecret) }}
{{- fail "router.auth.enabled needs router.auth.existingSecret" }}
{{- end }}
{{- $otherStore := or (hasKey .Values.env "EFFISSION_STORE_URL") (hasKey .Values.executor.env "EFFISSION_STORE_URL") }}
{{- if and .Values.executor.enabled (include "effission.on" (list . "builds")) (not (include "effission.on" (list . "store"))) (not $otherStore) }}
{{- fail "builds need the store for their results: set store.enabled=true, or builds.enabled=false" }}
{{- end }}
{{- if and .Values.takeover .Values.fissionNames }}
{{- fail "takeover keeps Fission's own Services, so it cannot go with fissionNames" }}
{{- end }}
{{- if and (.Values.gateway).default (not .Values.gateway.enabled) }}
{{- fail "gateway.default needs gateway.enabled" }}
{{- end }}
{{- range list "timers" "watches" }}
{{- if and (get (get $.Values . | default dict) "enabled") (not (include "effission.on" (list $ "worker"))) }}
{{- fail (printf "%s run in the worker: set worker.enabled=true, or %s.enabled=false" . .) }}
{{- end }}
{{- end }}
