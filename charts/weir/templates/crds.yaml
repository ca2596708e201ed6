{{- /*
Helm never upgrades a chart's crds/ folder, so these are templates. They are kept on uninstall,
because removing a definition deletes every object of its kind, and their Jobs with them.
*/}}
{{- if and .Values.rbac.clusterWide .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
