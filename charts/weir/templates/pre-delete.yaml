{{- if not .Values.dryRun }}
{{- $name := include "weir.fullname" . }}
# Stops the operator, and removes the taints, cordons and gates that nobody else would.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-release
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "weir.serviceAccountName" . }}
      enableServiceLinks: false
      containers:
      - name: release
        image: {{ include "weir.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - release
        - --stop={{ .Release.Namespace }}/{{ $name }}
        {{- with include "weir.watchNamespace" . }}
        - --namespace={{ . }}
        {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- with pick .Values "resources" "securityContext" }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-release
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
rules:
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [{{ $name }}]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-release
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-release}
{{ include "weir.subjects" . }}
{{- end }}
