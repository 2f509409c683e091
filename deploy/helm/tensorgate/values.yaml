image:
  # No image is published. Build deploy/Dockerfile, push it to your registry, and name it here.
  repository: registry.invalid/tensorgate
  tag: "" # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The gateway's config, as in docs/configuration.md. The chart sets server.host itself.
# Running pods reload a changed config; a change under `server` or `tracing` rolls them instead.
# With no models, the pods serve the demo that is in the image.
config:
  server:
    port: 8080
    # grpcPort: 8001
    # A pod keeps accepting calls for this long after it is told to stop, while the Service takes it out.
    drainDelay: 5s
    drainTimeout: 30s
  # backends:
  #   triton: { type: v2, url: "http://triton-headless:8000" }
  # models:
  #   fraud: { backend: triton, batching: true }
# Longer than drainDelay and drainTimeout together.
terminationGracePeriodSeconds: 45

# Secrets belong in the environment, and reach the config as ${NAME}.
env: []
envFrom: []
# For ONNX files, label files and certificates.
volumes: []
volumeMounts: []

# Each pod batches only what it receives, so a few busy pods make larger batches than many idle ones.
replicaCount: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Unless the config sets server.maxMemory, it is four fifths of what the limit leaves after 256Mi, per worker.
# ONNX models and caches come on top of it, so with large ones set it yourself.
resources:
  requests: { cpu: "1", memory: 256Mi }
  limits: { memory: 1Gi }

service:
  type: ClusterIP
  annotations: {}

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  tlsConfig: {}

# With a model, an Indexed Job runs a file through it. The paths are on `volumes`, which all its pods have to share.
score:
  model: ""
  input: ""
  # {shard} stands for a pod's index.
  output: /data/scored-{shard}.parquet
  keep: []
  # For a CSV: quote, or Spark's backslash.
  escape: ""
  shards: 4
  # Rejected rows make a pod fail, and so does an interruption, after which it goes on from its partial file.
  retriesPerShard: 2

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
