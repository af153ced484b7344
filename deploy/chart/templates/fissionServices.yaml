{{- /* Services under Fission's names, beside ours. They lack the labels by which the `fission` CLI wants to find one. */}}
{{- $services := dict
  "router" (list "router" 80 8888)
  "router-internal" (list "router" 8889 8889)
  "executor" (list "executor" 80 8888)
  "storagesvc" (list "store" 80 8888) }}
{{- range $name, $service := $services }}
{{- $component := first $service }}
{{- if and $.Values.fissionNames (include "effission.on" (list $ $component)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- set (include "effission.metadata" (list $ $component) | fromYaml) "name" $name | toYaml | nindent 2 }}
spec:
  selector:
    {{- include "effission.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
    {{- if eq $component "executor" }}
    effission/leader: "true"
    {{- end }}
  ports:
    - { name: http, port: {{ index $service 1 }}, targetPort: {{ last $service }} }
{{- end }}
{{- end }}
