{{- $name := include "effission.name" . }}
{{- if .Values.monitoring.serviceMonitor }}
---
# Unlike the executor's own Service, this one includes the standbys and pods that are not Ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "effission.metadata" (list . "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "effission.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080 }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "effission.metadata" (list . "metrics") | nindent 2 }}
    {{- range $key, $value := .Values.monitoring.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "effission.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - { port: metrics, interval: {{ quote .Values.monitoring.interval }} }
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "effission.metadata" (list . "alerts") | nindent 2 }}
    {{- range $key, $value := .Values.monitoring.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  {{- $ours := printf "job=\"%s-metrics\", namespace=\"%s\"" $name .Release.Namespace }}
  {{- .Files.Get "alerts.yaml" | replace "job=\"effission\"" $ours | nindent 2 }}
{{- end }}
