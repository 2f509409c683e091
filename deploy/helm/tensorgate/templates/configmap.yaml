{{- $config := mergeOverwrite (deepCopy .Values.config) (dict "server" (dict "host" "0.0.0.0")) }}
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
