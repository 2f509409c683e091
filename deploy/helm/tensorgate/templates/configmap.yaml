{{- $config := mergeOverwrite (deepCopy .Values.config) (dict "server" (dict "host" "0.0.0.0")) }}
{{- $limit := dig "limits" "memory" "" (.Values.resources | default dict) }}
{{- if and $limit (not $config.server.maxMemory) }}
{{- $each := divf (include "tensorgate.bytes" $limit) ($config.server.workers | default 1) }}
{{- $mebibytes := divf (subf $each 268435456) 1048576 | mulf 0.8 | int | max 64 }}
{{- $_ := set $config.server "maxMemory" (printf "%dMiB" $mebibytes) }}
{{- end }}
{{- if not $config.models }}
{{- $_ := set $config "backends" (dict "demo" (dict "type" "onnx" "path" "/app/config/models/iris.onnx")) }}
{{- $_ := set $config "models" (dict "iris" (dict "backend" "demo" "batching" true)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tensorgate.metadata" . | nindent 2 }}
data:
  gateway.yaml: |
    {{- toYaml $config | nindent 4 }}
