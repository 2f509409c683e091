{{- $server := .Values.config.server }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tensorgate.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "tensorgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tensorgate.labels" . | nindent 8 }}
      annotations:
        # A reload cannot change most of these, so they roll the pods.
        checksum/listeners: {{ list $server .Values.config.tracing | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/tensorgate/gateway.yaml]
          env: {{ toJson .Values.env }}
          envFrom: {{ toJson .Values.envFrom }}
          resources: {{ toJson .Values.resources }}
          ports:
            {{- range $name, $port := include "tensorgate.ports" . | fromYaml }}
            - { name: {{ $name }}, containerPort: {{ $port }} }
            {{- end }}
          startupProbe:
            {{- include "tensorgate.probe" (dict "path" "/v2/health/live" "tls" $server.tls) | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            {{- include "tensorgate.probe" (dict "path" "/v2/health/live" "tls" $server.tls) | nindent 12 }}
            timeoutSeconds: 5
          readinessProbe:
            {{- include "tensorgate.probe" (dict "path" "/v2/health/ready" "tls" $server.tls) | nindent 12 }}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # The whole directory, since a subPath mount would never see a changed ConfigMap.
            - { name: config, mountPath: /etc/tensorgate, readOnly: true }
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "tensorgate.name" . }} }
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
