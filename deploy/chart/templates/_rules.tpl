{{/* What each account may do in a namespace that is served, and in cluster scope everywhere. */}}

{{- define "effission.rules.router" -}}
- { apiGroups: [fission.io], resources: [functions, httptriggers], verbs: [list, watch] }
# To check that an address is still its pod's while the executor is away.
- { apiGroups: [""], resources: [pods], verbs: [get] }
{{- if eq .Values.scope "cluster" }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
{{- end }}
{{- end }}

{{- define "effission.rules.executor" -}}
{{- $name := include "effission.name" . -}}
- { apiGroups: [fission.io], resources: [functions, environments, packages, httptriggers], verbs: [list, watch] }
{{ include "effission.rules.executorTriggers" . }}
- { apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, watch] }
# It writes with server-side apply, for which resourceNames limits create too.
- { apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-keys], verbs: [create, patch, delete] }
- { apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete] }
- { apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete] }
{{- if or (include "effission.on" (list . "newdeploy")) (include "effission.on" (list . "container")) }}
- { apiGroups: [apps], resources: [deployments], verbs: [update] }
- { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch, create, update, delete] }
{{- end }}
{{- if eq (.Values.takeover | default "") "alone" }}
# To remove Fission's finalizer, and the Service of a Deployment of Fission's that has been replaced.
- { apiGroups: [fission.io], resources: [functions], verbs: [patch] }
- { apiGroups: [""], resources: [services], verbs: [delete] }
{{- end }}
- { apiGroups: [""], resources: [events], verbs: [create] }
{{- if include "effission.on" (list . "builds") }}
- { apiGroups: [fission.io], resources: [packages], verbs: [get, patch] }
- { apiGroups: [fission.io], resources: [packages/status], verbs: [patch] }
- { apiGroups: [""], resources: [services], verbs: [create, patch] }
{{- end }}
{{- if include "effission.on" (list . "conditions") }}
- { apiGroups: [fission.io], resources: [functions, environments, packages, httptriggers], verbs: [get] }
- apiGroups: [fission.io]
  resources: [functions/status, environments/status, packages/status, httptriggers/status]
  verbs: [patch]
{{- else if .Values.fetcher.image }}
# Fission's fetcher refuses a Package until it has a build status.
- { apiGroups: [fission.io], resources: [packages], verbs: [get] }
- { apiGroups: [fission.io], resources: [packages/status], verbs: [patch] }
{{- end }}
{{- if include "effission.on" (list . "deploy") }}
- { apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-info], verbs: [create, patch, delete] }
# The trials of a deploy that was killed.
- { apiGroups: [fission.io], resources: [functions, environments, packages], verbs: [delete] }
{{- end }}
{{- if eq .Values.scope "cluster" }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
- { apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ $name }}-fetcher], verbs: [create, patch, delete] }
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  resourceNames: [{{ $name }}-fetcher]
  verbs: [create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  resourceNames: [{{ $name }}-function-pods]
  verbs: [create, patch, delete]
- { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $name }}-fetcher], verbs: [bind] }
{{- end }}
{{- end }}

{{/* To learn which archives are needed. */}}
{{- define "effission.rules.store" -}}
- { apiGroups: [fission.io], resources: [packages], verbs: [list] }
- { apiGroups: [""], resources: [pods], verbs: [list] }
{{- end }}

{{- define "effission.rules.worker" -}}
{{ include "effission.rules.router" . }}
- { apiGroups: [fission.io], resources: [timetriggers, kuberneteswatchtriggers], verbs: [list, watch] }
{{- include "effission.rules.workerTriggers" . }}
{{- end }}

{{/* For users, to whom the operator binds it in one namespace. */}}
{{- define "effission.rules.deployer" -}}
- apiGroups: [fission.io]
  resources:
    [environments, packages, functions, httptriggers, timetriggers, messagequeuetriggers, kuberneteswatchtriggers, canaryconfigs]
  verbs: [get, list, watch, create, patch, delete]
# To have a failed build run again.
- { apiGroups: [fission.io], resources: [packages/status], verbs: [patch] }
- { apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, watch, create, patch, delete] }
- { apiGroups: [""], resources: [pods], verbs: [list, watch] }
- { apiGroups: [""], resources: [pods/portforward], verbs: [get, create] }
- { apiGroups: [""], resources: [pods/log], verbs: [get] }
{{- end }}

{{/* Always bound in one namespace only. */}}
{{- define "effission.rules.fetcher" -}}
- { apiGroups: [""], resources: [secrets, configmaps], verbs: [get] }
{{- if .Values.fetcher.image }}
# Fission's fetcher reads the Package itself, and reports WebSockets as Events of its pod.
- { apiGroups: [fission.io], resources: [packages], verbs: [get] }
- { apiGroups: [""], resources: [pods], verbs: [get] }
- { apiGroups: [""], resources: [events], verbs: [create] }
{{- end }}
{{- end }}

{{/* In our own namespace, since an Ingress can only point at a Service beside it. */}}
{{- define "effission.rules.ingresses" -}}
- { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch, create, patch, delete] }
{{- if (.Values.gateway).enabled }}
- { apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [list, watch, create, patch, delete] }
{{- end }}
{{- end }}

{{/* In our own namespace. */}}
{{- define "effission.rules.leader" -}}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "effission.name" . }}-executor]
  # Some clusters let only one who may delete it give an owner to the Lease of release 0.1.
  verbs: [get, update, delete]
# This Role owns the Lease, so that uninstalling deletes both.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [{{ include "effission.name" . }}-leader]
  verbs: [get]
- { apiGroups: [""], resources: [pods], verbs: [list, patch] }
{{- end }}

{{/* Takes (list root rules namespace). The namespace "" makes a ClusterRole. */}}
{{- define "effission.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (last .) }}Cluster{{ end }}Role
metadata:
  {{- include "effission.metadata" . | nindent 2 }}
rules:
  {{- include (printf "effission.rules.%s" (index . 1)) (first .) | nindent 2 }}
{{- end }}

{{/* Takes (list root rules namespace account accountNamespace): a role as above, and its binding. */}}
{{- define "effission.grant" }}
{{- $name := include "effission.name" (first .) }}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) }}
{{- include "effission.role" (slice . 0 3) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "effission.metadata" (slice . 0 3) | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-{{ index . 1 }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}-{{ index . 3 }}, namespace: {{ last . | quote }} }
{{- end }}
