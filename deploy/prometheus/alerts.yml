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

      - alert: TensorgateSideFails
        expr: |
          sum by (model, served_by) (rate(tensorgate_served_requests_total{code=~"5.."}[5m]))
            / sum by (model, served_by) (rate(tensorgate_served_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.served_by }} fails over 5% of the requests that it answers for {{ $labels.model }}."

      - alert: TensorgateDrift
        expr: max by (model) (tensorgate_monitor_value{output="is_drift"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The detector finds that the inputs of {{ $labels.model }} have drifted."

      - alert: TensorgateRecordsDropped
        expr: sum by (model, sink) (increase(tensorgate_records_dropped_total{reason=~"backlog|failed"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Records of {{ $labels.model }} do not reach their {{ $labels.sink }}. The log says why."

      - alert: TensorgateSignatureChanged
        expr: sum by (model) (increase(tensorgate_signature_changes_total[15m])) > 0
        labels: { severity: info }
        annotations:
          summary: "A reload has changed what {{ $labels.model }} takes or gives."

      - alert: TensorgateReloadFailed
        expr: increase(tensorgate_config_reloads_total{result="failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a new config and still serves the old one. Its log says why."
