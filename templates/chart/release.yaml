{{- /* These hold with enforcement off too: an empty release under the product's name would delete the product. */}}
{{- $release := (.Files.Get "export.json" | fromJson).release }}
{{- if eq .Release.Name $release.name }}
  {{- fail (printf "%s is the product's own release, and Helm would replace the product with this chart. Install it under another name, such as dcs-gitops." .Release.Name) }}
{{- end }}
{{- if ne .Release.Namespace $release.namespace }}
  {{- fail (printf "This chart was exported for the namespace %s, not %s. Pass -n %s, or export it again with --namespace." $release.namespace .Release.Namespace $release.namespace) }}
{{- end }}
