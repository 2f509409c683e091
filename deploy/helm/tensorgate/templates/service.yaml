apiVersion: v1
kind: Service
metadata:
  {{- include "tensorgate.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "tensorgate.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "tensorgate.ports" . | fromYaml }}
    - { name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }} }
    {{- end }}
