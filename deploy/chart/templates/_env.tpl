{{/* Each of these is a map from a variable to its text or its `valueFrom`. An empty text leaves the variable out. */}}

{{- define "effission.env.common" -}}
EFFISSION_INSTALLATION: {{ include "effission.name" . }}
EFFISSION_SCOPE: {{ .Values.scope }}
EFFISSION_NAMESPACE_SELECTOR: {{ quote .Values.namespaceSelector }}
FISSION_RESOURCE_NAMESPACES: {{ join "," .Values.namespaces | quote }}
POD_NAME: { fieldRef: { fieldPath: metadata.name } }
POD_NAMESPACE: { fieldRef: { fieldPath: metadata.namespace } }
{{- if .Values.internalAuth.enabled }}
{{- $secret := .Values.internalAuth.existingSecret | default (printf "%s-internal" (include "effission.name" .)) | quote }}
FISSION_INTERNAL_AUTH_SECRET: { secretKeyRef: { name: {{ $secret }}, key: secret } }
FISSION_INTERNAL_AUTH_SECRET_OLD: { secretKeyRef: { name: {{ $secret }}, key: oldSecret, optional: true } }
{{- end }}
{{- end }}

{{/* For those that take slots: routers and workers. */}}
{{- define "effission.env.executorClient" -}}
{{- $own := printf "http://%s-executor.%s" (include "effission.name" .) .Release.Namespace -}}
EFFISSION_EXECUTOR_URL: {{ .Values.router.executorUrl | default $own | quote }}
{{- end }}

{{/* For routers, which hand asynchronous calls over, and the executor, which shows them. */}}
{{- define "effission.env.workerClient" -}}
{{- if include "effission.on" (list . "worker") -}}
EFFISSION_WORKER_URL: {{ printf "http://%s-worker.%s" (include "effission.name" .) .Release.Namespace | quote }}
{{- end }}
{{- end }}

{{- define "effission.env.router" -}}
{{ include "effission.env.executorClient" . }}
{{ include "effission.env.workerClient" . }}
EFFISSION_PUBLIC_FUNCTION_ROUTES: {{ quote .Values.router.publicFunctionRoutes }}
EFFISSION_NOSNIFF: {{ if ternary .Values.router.nosniff .Values.standalone (kindIs "bool" .Values.router.nosniff) }}"true"{{ else }}""{{ end }}
{{- if (.Values.gateway).enabled }}
GATEWAY_API_ENABLED: "true"
GATEWAY_DEFAULT_PARENTREF: {{ .Values.gateway.default | default "" | quote }}
EFFISSION_ROUTER_SERVICE_PORT: {{ int .Values.router.service.port | quote }}
{{- end }}
EFFISSION_STARTUP_WAIT: 15s
EFFISSION_SHUTDOWN_DELAY: {{ int .Values.router.stopDelaySeconds }}s
GRACEFUL_SHUTDOWN_TIMEOUT: {{ int .Values.router.drainSeconds }}s
{{- if .Values.router.auth.enabled }}
{{- $secret := quote .Values.router.auth.existingSecret }}
EFFISSION_FEATURE_CONFIG: /etc/effission/features.yaml
AUTH_USERNAME: { secretKeyRef: { name: {{ $secret }}, key: username } }
AUTH_PASSWORD: { secretKeyRef: { name: {{ $secret }}, key: password } }
JWT_SIGNING_KEY: { secretKeyRef: { name: {{ $secret }}, key: jwtSigningKey } }
{{- end }}
{{- end }}

{{- define "effission.env.executor" -}}
{{- $secret := .Values.revisionKey.existingSecret | default (printf "%s-internal" (include "effission.name" .)) -}}
EFFISSION_REVISION_KEY: { secretKeyRef: { name: {{ quote $secret }}, key: revisionKey } }
{{- if include "effission.on" (list . "store") }}
EFFISSION_STORE_URL: {{ include "effission.storeUrl" . | quote }}
{{- end }}
{{ include "effission.env.workerClient" . }}
{{ include "effission.env.workerTriggers" . }}
{{ include "effission.env.canaries" . }}
EFFISSION_FETCHER_IMAGE: {{ include "effission.image" . | quote }}
FETCHER_IMAGE: {{ quote .Values.fetcher.image }}
FETCHER_ALLOW_INSECURE_REGISTRIES: {{ join "," .Values.fetcher.insecureRegistries | quote }}
FETCHER_IMAGE_PULL_POLICY: {{ .Values.image.pullPolicy }}
{{- with .Values.fetcher.resources }}
FETCHER_MINCPU: {{ dig "requests" "cpu" "" . | toJson }}
FETCHER_MINMEM: {{ dig "requests" "memory" "" . | toJson }}
FETCHER_MAXCPU: {{ dig "limits" "cpu" "" . | toJson }}
FETCHER_MAXMEM: {{ dig "limits" "memory" "" . | toJson }}
{{- end }}
RUNTIME_IMAGE_PULL_POLICY: {{ .Values.pods.imagePullPolicy }}
EFFISSION_RUNTIME_PODSPEC: {{ toJson .Values.pods.podSpec | toJson }}
{{- if and (eq .Values.scope "cluster") .Values.networkPolicy.enabled .Values.networkPolicy.functionPods }}
EFFISSION_NETWORK_POLICY: {{ include "effission.functionPolicy" . | fromYaml | toJson | toJson }}
{{- end }}
{{- if include "effission.on" (list . "builds") }}
{{- $builds := include "effission.values" (list . "builds") | fromJson }}
EFFISSION_BUILDS: "true"
EFFISSION_BUILD_TIMEOUT: {{ quote $builds.timeout }}
EFFISSION_BUILDS_MAX: {{ int $builds.concurrency | quote }}
EFFISSION_BUILDER_PODSPEC: {{ toJson $builds.podSpec | toJson }}
{{- end }}
{{- if include "effission.on" (list . "conditions") }}
EFFISSION_CONDITIONS: "true"
{{- end }}
{{- if include "effission.on" (list . "deploy") }}
{{ include "effission.env.deploy" . }}
{{- end }}
EFFISSION_NEWDEPLOY: {{ include "effission.on" (list . "newdeploy") | quote }}
EFFISSION_CONTAINER: {{ include "effission.on" (list . "container") | quote }}
EFFISSION_TAKEOVER: {{ .Values.takeover | default "" | quote }}
EFFISSION_IDLE_POLICY: {{ .Values.pods.idlePolicy | default (ternary "learned" "" (not (not .Values.standalone))) | quote }}
EFFISSION_POOL_MAX: {{ with .Values.pods.poolMax }}{{ int . | quote }}{{ else }}""{{ end }}
EFFISSION_ALLOW: {{ join "," .Values.pods.allow | quote }}
DISABLE_OWNER_REFERENCES: {{ not .Values.pods.ownerReferences | quote }}
{{- end }}

{{- define "effission.env.store" -}}
{{- $store := include "effission.values" (list . "store") | fromJson -}}
EFFISSION_STORE_DIR: /fission
EFFISSION_STORE_SUBDIR: {{ quote $store.subdir }}
EFFISSION_STORE_CLUSTER: "true"
{{- /* Helm reads a bare off as false. */}}
EFFISSION_STORE_PRUNE_AFTER: {{ $store.pruneAfter | default "off" | quote }}
EFFISSION_STORE_S3_BUCKET: {{ quote $store.s3.bucket }}
EFFISSION_STORE_S3_ENDPOINT: {{ quote $store.s3.endpoint }}
{{- with $store.s3.region }}
AWS_REGION: {{ quote . }}
{{- end }}
{{- with $store.s3.existingSecret }}
AWS_ACCESS_KEY_ID: { secretKeyRef: { name: {{ quote . }}, key: accessKeyId } }
AWS_SECRET_ACCESS_KEY: { secretKeyRef: { name: {{ quote . }}, key: secretAccessKey } }
{{- end }}
{{- end }}

{{- define "effission.env.worker" -}}
{{- $worker := include "effission.values" (list . "worker") | fromJson -}}
{{ include "effission.env.executorClient" . }}
{{ include "effission.env.workerTriggers" . }}
EFFISSION_PEER_PORT: "8889"
GRACEFUL_SHUTDOWN_TIMEOUT: {{ int $worker.drainSeconds }}s
{{- with $worker.postgres.existingSecret }}
EFFISSION_QUEUE_URL: { secretKeyRef: { name: {{ quote . }}, key: {{ quote $worker.postgres.key }} } }
{{- else }}
EFFISSION_QUEUE_DIR: /queue/calls
{{- end }}
{{- end }}

{{/* For the executor, which tells the served namespaces of these. */}}
{{- define "effission.env.deploy" -}}
{{- $name := include "effission.name" . -}}
{{- $parts := list -}}
{{- range list "deploy" "store" "builds" "conditions" "worker" "canaries" -}}
{{- if include "effission.on" (list $ .) }}{{ $parts = append $parts . }}{{ end -}}
{{- end -}}
{{- range list "timers" "watches" -}}
{{- if include "effission.onWorker" (list $ .) }}{{ $parts = append $parts . }}{{ end -}}
{{- end -}}
{{- $at := printf "http://%s-%%s.%s:%%d" $name .Release.Namespace -}}
{{- $router := printf $at "router" (int .Values.router.service.port) | trimSuffix ":80" -}}
EFFISSION_PARTS: {{ join "," $parts | quote }}
EFFISSION_PUBLIC_URL: {{ (include "effission.values" (list . "deploy") | fromJson).publicUrl | default $router | quote }}
EFFISSION_ROUTER_INTERNAL_URL: {{ printf $at "router-internal" 8889 | quote }}
EFFISSION_RELAY: {{ printf "store=%s,executor=%s" (printf $at "store" 80) (printf $at "executor" 8081) | quote }}
{{- end }}

{{/* Takes (list root component). The operator's variables win over the chart's. */}}
{{- define "effission.env" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $all := dict -}}
{{- $common := include "effission.env.common" $ | fromYaml -}}
{{- $own := include (printf "effission.env.%s" $component) $ | fromYaml -}}
{{- range list $common $own $.Values.env (include "effission.values" . | fromJson).env -}}
{{- range $name, $value := . }}{{ $_ := set $all $name $value }}{{ end -}}
{{- end -}}
{{- range $name, $value := $all }}
{{- if kindIs "map" $value }}
- { name: {{ quote $name }}, valueFrom: {{ toJson $value }} }
{{- else if ne (toString $value) "" }}
{{- /* Helm would print a large number as 1e+06. */}}
- { name: {{ quote $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | toJson }} }
{{- end }}
{{- end }}
{{- end }}
