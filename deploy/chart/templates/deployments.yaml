{{- $name := include "effission.name" . }}
{{- range $component := include "effission.components" . | fromJsonArray }}
{{- $values := include "effission.values" (list $ $component) | fromJson }}
{{- $pod := include (printf "effission.pod.%s" $component) $ | fromYaml }}
{{- with $pod.Error }}{{ fail . }}{{ end }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "effission.selector" $) $component }}
{{- $fissionName := include "effission.fissionName" (list $ $component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata := include "effission.metadata" (list $ $component) | fromYaml }}
  {{- set $metadata "name" ($fissionName | default $metadata.name) | toYaml | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    {{- if $pod.exclusive }}
    type: Recreate
    {{- else }}
    # A standby executor is Ready too, so a rollout never waits for the Lease.
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
        {{- with $fissionName }}
        svc: {{ . }}
        {{- end }}
        {{- with $pod.labels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/path" "/metrics" }}
        {{- mergeOverwrite $scrape $values.podAnnotations ($pod.annotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}-{{ $component }}
      terminationGracePeriodSeconds: {{ add 20 ($values.stopDelaySeconds | default 0) ($values.drainSeconds | default 0) }}
      # A Service named like one of our variables would otherwise set it.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- with $values.fsGroup }}
        fsGroup: {{ int . }}
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      containers:
        - name: {{ $component }}
          image: {{ include "effission.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $component }}]
          env:
            {{- include "effission.env" (list $ $component) | trim | nindent 12 }}
          ports:
            - { name: http, containerPort: 8888 }
            - { name: metrics, containerPort: 8080 }
            {{- range $pod.ports }}
            - {{ toJson . }}
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: {{ $pod.readinessPort | default "metrics" }} }
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      {{- with $pod.volumes }}
          volumeMounts: {{ toJson $pod.volumeMounts }}
      volumes: {{ toJson . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "effission.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
