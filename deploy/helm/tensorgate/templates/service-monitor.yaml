{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tensorgate.name" . }}
  labels:
    {{- include "tensorgate.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "tensorgate.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ if .Values.config.server.tls }}https{{ else }}http{{ end }}
      tlsConfig: {{ toJson .Values.serviceMonitor.tlsConfig }}
{{- end }}
