{{- define "slipway.name" -}}
{{- ternary .Release.Name (printf "%s-slipway" .Release.Name) (contains "slipway" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "slipway.uniqueName" -}}
{{ include "slipway.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "slipway.selector" -}}
app.kubernetes.io/name: slipway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "slipway.labels" -}}
{{ include "slipway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "slipway.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "slipway.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* The settings that the chart's values decide. An empty one is left out. */}}
{{- define "slipway.settings" -}}
{{- $ingress := .Values.ingress -}}
HOST: 0.0.0.0
PORT: "3000"
SLIPWAY_DATA_DIR: /data
SLIPWAY_GRANTS_FILE: /etc/slipway/grants/grants.yml
SLIPWAY_NAMESPACE: {{ .Release.Namespace | quote }}
SLIPWAY_JOBS_NAMESPACE: {{ .Values.jobs.namespace | quote }}
SLIPWAY_PUBLIC_URL: {{ .Values.publicUrl | default (ternary (printf "https://%s" $ingress.host) "" $ingress.enabled) | quote }}
SLIPWAY_ADMINS: {{ join "," .Values.admins | quote }}
SLIPWAY_ALLOWED_REPOS: {{ join "," .Values.allowedRepos | quote }}
SLIPWAY_SHADOW: {{ join "," .Values.shadow | quote }}
SLIPWAY_METRICS_PORT: {{ ternary .Values.metrics.port "" .Values.metrics.enabled | quote }}
SLIPWAY_S3_BUCKET: {{ .Values.results.bucket | quote }}
{{- end }}

{{/* The grants file. `clusters.enabled` alone offers vCluster to every repository. */}}
{{- define "slipway.grants" -}}
{{- $grants := .Values.grants }}
{{- if and (.Values.clusters).enabled (not $grants.clusterTemplates) }}
  {{- $everyone := dict "*" (dict "clusters" (dict "templates" (list "vcluster"))) }}
  {{- $grants = mergeOverwrite (dict "repositories" $everyone "clusterTemplates" (dict "vcluster" dict)) (deepCopy $grants) }}
{{- end }}
{{- toYaml $grants }}
{{- end }}

{{/* What the grants ask for, over all their entries. */}}
{{- define "slipway.granted" -}}
{{- $secrets := list }}{{ $kinds := list }}{{ $pool := list }}{{ $stages := false }}
{{- range .Values.grants.repositories }}
  {{- range concat (.secrets | default list) ((.afterMerge).secrets | default list) }}
    {{- if not (contains "/" .) }}{{ $secrets = append $secrets . }}{{ end }}
  {{- end }}
  {{- with .staging }}
    {{- $stages = true }}
    {{- $kinds = concat $kinds (.clusterKinds | default list) }}
    {{- $pool = concat $pool (.pool | default list) }}
  {{- end }}
{{- end }}
{{- dict "secrets" (uniq $secrets) "clusterKinds" (uniq $kinds) "pool" $pool "stages" $stages | toYaml }}
{{- end }}

{{/* Kubernetes' own cluster-scoped kinds that Slipway will stage on the cluster that it runs on. */}}
{{- define "slipway.clusterKinds" -}}
CustomResourceDefinition: { group: apiextensions.k8s.io, resource: customresourcedefinitions, also: [update] }
ClusterRole: { group: rbac.authorization.k8s.io, resource: clusterroles, also: [escalate, bind] }
ClusterRoleBinding: { group: rbac.authorization.k8s.io, resource: clusterrolebindings }
ValidatingWebhookConfiguration: { group: admissionregistration.k8s.io, resource: validatingwebhookconfigurations }
MutatingWebhookConfiguration: { group: admissionregistration.k8s.io, resource: mutatingwebhookconfigurations }
ValidatingAdmissionPolicy: { group: admissionregistration.k8s.io, resource: validatingadmissionpolicies }
ValidatingAdmissionPolicyBinding: { group: admissionregistration.k8s.io, resource: validatingadmissionpolicybindings }
MutatingAdmissionPolicy: { group: admissionregistration.k8s.io, resource: mutatingadmissionpolicies }
MutatingAdmissionPolicyBinding: { group: admissionregistration.k8s.io, resource: mutatingadmissionpolicybindings }
PriorityClass: { group: scheduling.k8s.io, resource: priorityclasses }
RuntimeClass: { group: node.k8s.io, resource: runtimeclasses }
IngressClass: { group: networking.k8s.io, resource: ingressclasses }
{{- end }}
