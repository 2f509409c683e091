# Every key that this release took. It must open, unchanged, in every later one.
server:
  host: 127.0.0.1
  port: 0
  grpcPort: 0
  workers: 1
  maxBodySize: 2GiB
  headersTimeout: 5s
  bodyTimeout: 1m
  keepAliveTimeout: 10m
  drainDelay: 0s
  drainTimeout: 10s
  watch: false
  tls: { cert: "${CERT}", key: "${KEY}", clientCa: "${CA}" }

backends:
  v2:
    type: v2
    url: ["https://127.0.0.1:1/prefix", "https://127.0.0.1:2"]
    dns: false
    headers: { authorization: "Bearer ${TOKEN:-none}" }
    forwardHeaders: [X-Tenant]
    replyHeaders: [x-model-build]
    tls: { ca: "${CA}", cert: "${CERT}", key: "${KEY}", serverName: localhost }
    maxConnections: 8
    maxReplySize: 4GB
    healthInterval: 1h
  v2-grpc: { type: v2-grpc, url: "grpc://127.0.0.1:1" }
  tfserving: { type: tfserving, url: "http://127.0.0.1:1" }
  tfserving-grpc: { type: tfserving-grpc, url: "http://127.0.0.1:1" }
  kserve: { type: kserve-v1, url: "http://127.0.0.1:1" }
  seldon: { type: seldon, url: "http://127.0.0.1:1" }
  djl: { type: djl, url: "http://127.0.0.1:1" }
  mlflow: { type: mlflow, url: "http://127.0.0.1:1", mlmodel: ../../fixtures/recorded/mlmodel/mlflow-table }
  mlflow1: { type: mlflow1, url: "http://127.0.0.1:1", mlmodel: ../../fixtures/recorded/mlmodel/mlflow1-table }
  torchserve: { type: torchserve, url: "http://127.0.0.1:1", token: 12345, envelope: kserve }
  sagemaker: { type: sagemaker, url: "http://127.0.0.1:1", multiModel: true }
  onnx:
    type: onnx
    path: ../../../config/models/iris.onnx
    intraOpThreads: 1
    interOpThreads: 1
    executionProviders: [cpu]

models:
  everything:
    backend: v2
    upstreamModel: 7
    version: 1.10
    description: All the keys of a model that has a backend.
    inputs:
      - { name: ids, datatype: INT64, shape: [-1, -1], contentType: np, optional: false }
      - { name: matrix, columns: [a, 007] }
      - { name: rest, columns: as-sent }
    outputs:
      - { name: scores, from: logits, datatype: FP32, shape: [-1, 3], contentType: np }
      - { name: classes, shared: true }
    defaultOutputs: [scores]
    sendAs: tensors
    batching:
      maxRows: 32
      maxBytes: 1MiB
      maxWait: 500us
      targetLatency: 0.5s
      maxInFlight: 2
      padding: { values: { ids: 0 }, buckets: [8, 16], trim: [scores] }
      fixedRows: 32
    cache: { ttl: 5m, maxSize: 1000000 }
    timeout: 2s
    maxQueue: 10
    maxQueueSize: 4GiB
    fallback: iris
    shadow: { model: iris, sample: 0.5, tolerance: 0.001 }
    image: { resize: 256, crop: 224, scale: 1, mean: [1, 2, 3], std: 2, maxPixels: 1000000 }
    labels: ../../fixtures/labels.txt
    softmax: true
    topK: 2
    accepts: [image/png]
    example: { a: 3.0, ids: [1, 2] }
  iris: { backend: onnx, batching: true, cache: false }
  frames: { backend: mlflow, sendAs: dataframe_records, cache: true, batching: false }
  canary:
    split: { everything: 1, iris: 0.5, frames: 0 }
    stickyHeader: x-user

mounts:
  - { path: /v2-old/, protocol: v2, model: iris }
  - { path: /tf, protocol: tfserving }
  - { path: /kserve, protocol: kserve-v1 }
  - { path: /seldon-old, protocol: seldon }
  - { port: 0, protocol: mlflow, model: frames }
  - { path: /mlflow-old, protocol: mlflow1 }
  - { path: /, protocol: torchserve }
  - { path: /djl-old, protocol: djl }
  - { path: /aws, protocol: sagemaker }
  - { path: /drift, protocol: alibi-detect }
  - { path: /ui, protocol: json, model: iris }

auth:
  keys:
    - { key: 123456, name: team, models: [iris], rateLimit: { perSecond: 0.5, burst: 2 } }

log: { level: silent, access: true }

tracing:
  endpoint: http://127.0.0.1:1/v1/traces
  headers: { x-collector-key: none }
  sample: 0
  serviceName: gateway
