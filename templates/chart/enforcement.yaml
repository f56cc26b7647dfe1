{{- /* The manifests are fixed, so this chart refuses any values but those it was exported with. */}}
{{- define "dcs-gitops.leaves" }}
  {{- if kindIs "map" .value }}
    {{- range $key, $value := .value }}
      {{- template "dcs-gitops.leaves" (dict "into" $.into "path" (printf "%s.%s" $.path $key) "value" $value) }}
    {{- end }}
  {{- else if not (has (toJson .value) (list "null" "[]")) }}
    {{- $_ := set .into .path (toJson .value) }}
  {{- end }}
{{- end }}

{{- /* Helm drops a release's earlier values as soon as an upgrade gives any. */}}
{{- if and .Release.IsUpgrade (not (kindIs "bool" (.Values.gitopsEnforcement | default dict).enabled)) }}
  {{- fail "No values set gitopsEnforcement.enabled, so this upgrade would remove the policy. Give your values with -f, or say --set gitopsEnforcement.enabled=false." }}
{{- end }}

{{- if (.Values.gitopsEnforcement | default dict).enabled }}
  {{- $export := .Files.Get "export.json" | fromJson }}
  {{- if $export.refusal }}
    {{- fail $export.refusal }}
  {{- end }}
  {{- $given := dict }}
  {{- $exported := dict }}
  {{- template "dcs-gitops.leaves" (dict "into" $given "path" "gitopsEnforcement" "value" .Values.gitopsEnforcement) }}
  {{- template "dcs-gitops.leaves" (dict "into" $exported "path" "gitopsEnforcement" "value" $export.gitopsEnforcement) }}
  {{- range $key := keys $given $exported | uniq | sortAlpha }}
    {{- if ne (get $given $key) (get $exported $key) }}
      {{- fail (printf "%s is %s, and this chart was exported with %s. Export the chart again with `dcs-gitops render --format helm`, then upgrade with -f and no --reuse-values or --reset-then-reuse-values." $key (get $given $key | default "not set") (get $exported $key | default "it not set")) }}
    {{- end }}
  {{- end }}
  {{- range $path := $export.manifests }}
---
{{ $.Files.Get $path | required (printf "%s is missing: export the chart again" $path) }}
  {{- end }}
{{- end }}
