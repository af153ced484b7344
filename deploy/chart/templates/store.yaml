{{- if include "effission.on" (list . "store") }}
{{- $store := include "effission.values" (list . "store") | fromJson }}
{{- if and (gt (int $store.replicas) 1) (not $store.s3.bucket) }}
{{- fail "a volume serves one store: store.replicas above 1 needs store.s3.bucket" }}
{{- end }}
{{- if and (not $store.s3.bucket) (or $store.s3.endpoint $store.s3.region $store.s3.existingSecret) }}
{{- fail "store.s3 needs store.s3.bucket" }}
{{- end }}
{{- if and $store.s3.bucket $store.volume.existingClaim }}
{{- fail "the store has either store.s3.bucket or store.volume.existingClaim" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "effission.metadata" (list . "store") | nindent 2 }}
    {{- if and $store.cliDiscovery (not .Values.takeover) }}
    application: fission-storage
    {{- end }}
spec:
  selector:
    {{- include "effission.selector" . | nindent 4 }}
    app.kubernetes.io/component: store
  # The `fission` CLI forwards to the last targetPort, needs it as a number, and stores URLs with port 80.
  ports:
    - { name: http, port: 80, targetPort: 8888 }
{{- if not (or $store.s3.bucket $store.volume.existingClaim) }}
{{- include "effission.claim" (list . "store") }}
{{- end }}
{{- end }}
