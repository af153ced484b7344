{{- if include "effission.on" (list . "worker") }}
{{- $worker := include "effission.values" (list . "worker") | fromJson }}
{{- $postgres := $worker.postgres.existingSecret }}
{{- if and (gt (int $worker.replicas) 1) (not $postgres) }}
{{- fail "a volume serves one worker: worker.replicas above 1 needs worker.postgres.existingSecret" }}
{{- end }}
{{- if and $postgres $worker.volume.existingClaim }}
{{- fail "the worker has either worker.postgres.existingSecret or worker.volume.existingClaim" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "effission.metadata" (list . "worker") | nindent 2 }}
spec:
  selector:
    {{- include "effission.selector" . | nindent 4 }}
    app.kubernetes.io/component: worker
  ports:
    - { name: http, port: 80, targetPort: 8888 }
    - { name: admin, port: 8080 }
{{- if not (or $postgres $worker.volume.existingClaim) }}
{{- include "effission.claim" (list . "worker") }}
{{- end }}
{{- end }}
