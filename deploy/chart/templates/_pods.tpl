{{/*
What sets a component's pods apart, all optional: labels, annotations, further ports, volumes, volumeMounts, the port of
the readiness probe, and `exclusive` for one whose volume has a single writer.
*/}}

{{- define "effission.pod.router" -}}
{{- if .Values.router.cliDiscovery }}
labels: { application: fission-router }
{{- end }}
ports: [{ name: internal, containerPort: 8889 }]
# GKE's ingress copies only a probe of the Service's own port. Else it asks for /, which may need a token.
readinessPort: http
{{- if .Values.router.auth.enabled }}
# Mounted as a file. Unlike a ConfigMap, a change to it rolls the pods.
annotations:
  effission/features: {{ dict "auth" (omit .Values.router.auth "existingSecret") | toJson | toJson }}
volumeMounts: [{ name: features, mountPath: /etc/effission }]
volumes:
  - name: features
    downwardAPI:
      items:
        - { path: features.yaml, fieldRef: { fieldPath: "metadata.annotations['effission/features']" } }
{{- end }}
{{- end }}

{{- define "effission.pod.executor" -}}
labels: { effission/executor: {{ include "effission.name" . | quote }} }
{{- if include "effission.on" (list . "deploy") }}
ports: [{ name: tenant, containerPort: 8081 }]
{{- end }}
{{- end }}

{{- define "effission.pod.store" -}}
{{- $store := include "effission.values" (list . "store") | fromJson }}
{{- if $store.cliDiscovery }}
labels: { application: fission-storage }
{{- end }}
volumeMounts: [{ name: archives, mountPath: /fission }]
{{- if $store.s3.bucket }}
volumes: [{ name: archives, emptyDir: {} }]
{{- else }}
exclusive: true
volumes:
  - name: archives
    persistentVolumeClaim:
      claimName: {{ $store.volume.existingClaim | default (printf "%s-store" (include "effission.name" .)) | quote }}
{{- end }}
{{- end }}

{{- define "effission.pod.worker" -}}
{{- $worker := include "effission.values" (list . "worker") | fromJson }}
ports: [{ name: peers, containerPort: 8889 }]
{{- if not $worker.postgres.existingSecret }}
exclusive: true
volumeMounts: [{ name: queue, mountPath: /queue }]
volumes:
  - name: queue
    persistentVolumeClaim:
      claimName: {{ $worker.volume.existingClaim | default (printf "%s-worker" (include "effission.name" .)) | quote }}
{{- end }}
{{- end }}

{{/* Takes (list root component): the claim of its volume. It is kept, since what it holds outlives the release. */}}
{{- define "effission.claim" -}}
{{- $volume := (include "effission.values" . | fromJson).volume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "effission.metadata" . | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: {{ toJson $volume.size }} }
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
