{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $ownNamespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
{{- $ownPods := dict "matchLabels" (include "effission.selector" . | fromYaml) }}
{{- $own := list (dict "namespaceSelector" $ownNamespace "podSelector" $ownPods) }}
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
  podSelector:
    matchLabels:
      effission/installation: {{ include "effission.name" $ }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8000 }, { port: 8888 }]
      from: {{ concat $own $policy.functionPodsFrom | toJson }}
{{- end }}
{{- end }}
{{- end }}
