{{- define "tensorgate.name" -}}
{{- ternary .Release.Name (printf "%s-tensorgate" .Release.Name) (contains "tensorgate" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "tensorgate.selector" -}}
app.kubernetes.io/name: tensorgate
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "tensorgate.labels" -}}
{{ include "tensorgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "tensorgate.metadata" -}}
name: {{ include "tensorgate.name" . }}
labels:
  {{- include "tensorgate.labels" . | nindent 2 }}
{{- end -}}

{{/* Every port that the config opens, by name. */}}
{{- define "tensorgate.ports" -}}
http: {{ int .Values.config.server.port }}
{{- with .Values.config.server.grpcPort }}
grpc: {{ int . }}
{{- end }}
{{- $seen := dict }}
{{- range .Values.config.mounts }}
{{- if and .port (not (hasKey $seen (toString .port))) }}
{{- $_ := set $seen (toString .port) true }}
http-{{ int .port }}: {{ int .port }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The kubelet has no client certificate, so where one is demanded it can only try the port. */}}
{{- define "tensorgate.probe" -}}
{{- if and .tls .tls.clientCa -}}
tcpSocket: { port: http }
{{- else -}}
httpGet: { path: {{ .path }}, port: http, scheme: {{ if .tls }}HTTPS{{ else }}HTTP{{ end }} }
{{- end -}}
{{- end -}}

{{/* A Kubernetes quantity, such as 1.5Gi or 900M, as a number of bytes. */}}
{{- define "tensorgate.bytes" -}}
{{- $text := toString . }}
{{- $unit := regexFind "[kKMGT]i?$" $text }}
{{- $sizes := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $unit $text) (get $sizes $unit) }}
{{- end }}
