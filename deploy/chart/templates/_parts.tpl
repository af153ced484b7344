{{/*
Takes (list root part), and gives the part's values as JSON. `helm upgrade --reuse-values` hides this chart's
values.yaml, so the defaults of keys that an earlier release lacked come from defaults.yaml.
*/}}
{{- define "effission.values" -}}
{{- $defaults := get ((first .).Files.Get "defaults.yaml" | fromYaml) (last .) | default dict -}}
{{- $given := get (first .).Values (last .) | default dict -}}
{{- /* Helm has merged the defaults in already, unless keys are missing: a default that was set to null stays out. */ -}}
{{- $whole := true -}}
{{- range $key, $_ := omit $defaults "enabled" }}{{ $whole = and $whole (hasKey $given $key) }}{{ end -}}
{{- ternary $given (mergeOverwrite $defaults $given) $whole | toJson -}}
{{- end }}

{{/* Takes (list root part). Not empty if the part is on: by its own `enabled`, or else by `standalone`, unless Fission still does its work. */}}
{{- define "effission.on" -}}
{{- $own := get (get (first .).Values (last .) | default dict) "enabled" -}}
{{- $isFissions := and (eq ((first .).Values.takeover | default "") "beside") (has (last .) (list "builds" "conditions" "deploy" "timers" "watches" "canaries")) -}}
{{- if ternary $own (and (first .).Values.standalone (not $isFissions)) (kindIs "bool" $own) }}true{{ end -}}
{{- end }}

{{/*
The components that are on, as a JSON list. Each has a Deployment, an account and a NetworkPolicy, and the templates
effission.env.NAME, effission.rules.NAME and effission.pod.NAME.
*/}}
{{- define "effission.components" -}}
{{- $on := list -}}
{{- range list "router" "executor" "store" "worker" -}}
{{- if include "effission.on" (list $ .) }}{{ $on = append $on . }}{{ end -}}
{{- end -}}
{{ toJson $on }}
{{- end }}
