{{/* Short enough to leave room for a suffix within 63 characters. */}}
{{- define "weir.fullname" -}}
{{- $name := contains "weir" .Release.Name | ternary .Release.Name (print .Release.Name "-weir") -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "weir.selectorLabels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.labels" -}}
{{ include "weir.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Its labels come last, to be added to. */}}
{{- define "weir.metadata" -}}
name: {{ include "weir.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "weir.labels" . | nindent 2 }}
{{- end }}

{{- define "weir.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "weir.fullname" .) }}
{{- end }}

{{- define "weir.subjects" -}}
subjects:
- kind: ServiceAccount
  name: {{ include "weir.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Empty for all. */}}
{{- define "weir.watchNamespace" -}}
{{ .Values.watchNamespace | default (ternary "" .Release.Namespace .Values.rbac.clusterWide) }}
{{- end }}

{{- define "weir.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}
