{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $own := include "effission.ownPeers" . | fromJsonArray }}
{{- range $component := include "effission.components" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "effission.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "effission.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
      from: {{ concat $own $policy.adminFrom | toJson }}
    - ports: [{ port: 8888 }]
    {{- if eq $component "executor" }}
      from: {{ concat $own $policy.executorFrom | toJson }}
    {{- if include "effission.on" (list $ "deploy") }}
    # Fetchers pass their namespace's users on to here.
    - ports: [{ port: 8081 }]
      from: [{ namespaceSelector: {}, podSelector: { matchLabels: { effission/installation: {{ include "effission.name" $ | quote }} } } }]
    {{- end }}
    {{- else if eq $component "store" }}
      {{- /* Any pod can take this label. It is the signature that keeps namespaces apart. */}}
      {{- $pods := dict "matchLabels" (dict "effission/installation" (include "effission.name" $)) }}
      {{- $store := include "effission.values" (list $ "store") | fromJson }}
      from: {{ concat $own (list (dict "namespaceSelector" dict "podSelector" $pods)) $store.from | toJson }}
    {{- else if eq $component "worker" }}
      from: {{ toJson $own }}
    - ports: [{ port: 8889 }]
      from: {{ toJson $own }}
    {{- else }}
    - ports: [{ port: 8889 }]
      from: {{ concat $own $policy.internalFrom | toJson }}
    {{- end }}
{{- end }}

{{- if and .Values.executor.enabled $policy.functionPods }}
{{- range .Values.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "effission.metadata" (list $ "functions" .) | nindent 2 }}
spec:
  {{- include "effission.functionPolicy" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
