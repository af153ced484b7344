{{/* Takes (list root part), for timers or watches. Not empty if the part is on, and so is the worker that runs it. */}}
{{- define "effission.onWorker" -}}
{{- if and (include "effission.on" .) (include "effission.on" (list (first .) "worker")) }}true{{ end -}}
{{- end }}

{{/* For the worker, and for the executor, which has pods ready and says when one is off. */}}
{{- define "effission.env.workerTriggers" -}}
EFFISSION_TIMERS: {{ include "effission.onWorker" (list . "timers") | quote }}
EFFISSION_WATCHES: {{ include "effission.onWorker" (list . "watches") | quote }}
{{- end }}

{{- define "effission.env.canaries" -}}
{{- if include "effission.on" (list . "canaries") -}}
{{- $canaries := include "effission.values" (list . "canaries") | fromJson -}}
EFFISSION_CANARIES: "true"
EFFISSION_CANARY_MIN_CALLS: {{ int $canaries.minCalls | quote }}
EFFISSION_CANARY_COUNT_4XX: {{ quote $canaries.count4xx }}
{{- end }}
{{- end }}

{{- define "effission.rules.workerTriggers" -}}
{{- if include "effission.on" (list . "timers") }}
- { apiGroups: [fission.io], resources: [timetriggers], verbs: [get] }
- { apiGroups: [fission.io], resources: [timetriggers/status], verbs: [patch] }
{{- end }}
{{- if include "effission.on" (list . "watches") }}
- { apiGroups: [fission.io], resources: [kuberneteswatchtriggers], verbs: [get] }
- { apiGroups: [fission.io], resources: [kuberneteswatchtriggers/status], verbs: [patch] }
- { apiGroups: [""], resources: [pods, services, replicationcontrollers], verbs: [list, watch] }
- { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
{{- end }}
{{- end }}

{{- define "effission.rules.executorTriggers" -}}
- apiGroups: [fission.io]
  resources: [timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
  verbs: [list, watch]
{{- if include "effission.on" (list . "canaries") }}
# In Fission 1.22's CRD a canary's status is no subresource.
- { apiGroups: [fission.io], resources: [httptriggers, canaryconfigs], verbs: [get, patch] }
- { apiGroups: [fission.io], resources: [canaryconfigs/status], verbs: [patch] }
{{- end }}
{{- if include "effission.on" (list . "conditions") }}
- { apiGroups: [fission.io], resources: [messagequeuetriggers], verbs: [get] }
- { apiGroups: [fission.io], resources: [messagequeuetriggers/status], verbs: [patch] }
{{- end }}
{{- end }}
