groups:
  - name: tensorgate
    rules:
      - alert: TensorgateErrors
        expr: |
          sum by (model) (rate(tensorgate_requests_total{code=~"500|502|504"}[5m]))
            / sum by (model) (rate(tensorgate_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 5% of the requests for {{ $labels.model }} fail or time out."

      - alert: TensorgateShedding
        expr: |
          sum by (model) (rate(tensorgate_requests_total{code="503"}[5m]))
            / sum by (model) (rate(tensorgate_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.model }} is overloaded or has no replica, and refuses over 1% of its requests."

      - alert: TensorgateSlow
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(tensorgate_request_duration_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The 99th percentile of latency for {{ $labels.model }} is over 2.5 s."

      - alert: TensorgateReplicaDown
        expr: min by (backend, replica) (tensorgate_replica_up) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The replica {{ $labels.replica }} of {{ $labels.backend }} is out of rotation."

      - alert: TensorgateBatchingPaused
        expr: sum by (model, reason) (increase(tensorgate_batch_pauses_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Replies of {{ $labels.model }} cannot be sliced ({{ $labels.reason }}), so its calls run alone."

      - alert: TensorgateShadowDisagrees
        expr: |
          sum by (model, shadow) (rate(tensorgate_shadow_comparisons_total{result="disagree"}[15m]))
            / sum by (model, shadow) (rate(tensorgate_shadow_comparisons_total[15m])) > 0.01
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.shadow }} disagrees with {{ $labels.model }} on over 1% of the compared calls."

      - alert: TensorgateReloadFailed
        expr: increase(tensorgate_config_reloads_total{result="failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a new config and still serves the old one. Its log says why."
