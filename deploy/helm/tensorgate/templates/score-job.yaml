{{- with .Values.score }}
{{- if .model }}
{{- if not (contains "{shard}" .output) }}
{{- fail "score.output needs {shard} in it, or all pods would write one file" }}
{{- end }}
{{- $index := "$(SHARD)" }}
{{- $args := list "score" "--config" "/etc/tensorgate/gateway.yaml" "--model" (toString .model) (required "score.input is required" .input) }}
{{- $args = concat $args (list "--output" (replace "{shard}" $index .output) "--shard" (printf "%s/%d" $index (int .shards))) }}
{{- with .keep }}
{{- $args = concat $args (list "--keep" (join "," .)) }}
{{- end }}
{{- with .escape }}
{{- $args = concat $args (list "--escape" .) }}
{{- end }}
{{- $shard := dict "name" "SHARD" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.annotations['batch.kubernetes.io/job-completion-index']")) }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so other values make another.
  name: {{ include "tensorgate.name" $ | trunc 40 | trimSuffix "-" }}-score-{{ omit $.Values "config" | toJson | sha256sum | trunc 8 }}
  labels:
    {{- include "tensorgate.labels" $ | nindent 4 }}
spec:
  completionMode: Indexed
  completions: {{ int .shards }}
  parallelism: {{ int .shards }}
  backoffLimitPerIndex: {{ int .retriesPerShard }}
  template:
    # Its pods lack the chart's labels, which would have the Service send them callers.
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: score
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{ toJson $args }}
          env: {{ toJson (append $.Values.env $shard) }}
          envFrom: {{ toJson $.Values.envFrom }}
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: {{ toJson (append $.Values.volumeMounts (dict "name" "config" "mountPath" "/etc/tensorgate" "readOnly" true)) }}
      volumes: {{ toJson (append $.Values.volumes (dict "name" "config" "configMap" (dict "name" (include "tensorgate.name" $)))) }}
{{- end }}
{{- end }}
