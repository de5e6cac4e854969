rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'milepost_member', values: '1x10'}
      - {series: 'milepost_retention_risk{topic="orders",partition="3"}', values: '1 1 2x8'}
      - {series: 'milepost_time_to_loss_seconds{topic="orders",partition="3"}', values: '9000x5 2400x4'}
      - {series: 'milepost_stalled{topic="orders",partition="3",cause="sink-blocked"}', values: '1x10'}
      - {series: 'milepost_oversized_rows_total{topic="orders",partition="3"}', values: '1x10'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MilepostRetentionWarning, exp_alerts: []}
      - eval_time: 5m
        alertname: MilepostRetentionWarning
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders, partition: "3"}
            exp_annotations: {summary: orders/3 has used more than half of its retention}
      - {eval_time: 5m, alertname: MilepostRetentionCritical, exp_alerts: []}
      - eval_time: 7m
        alertname: MilepostRetentionCritical
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders, partition: "3"}
            exp_annotations: {summary: "orders/3 is about to lose uncommitted data, or has"}
      - eval_time: 3m
        alertname: MilepostStalled
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders, partition: "3"}
            exp_annotations:
              summary: Progress has stopped for orders/3
              description: &findCause The cause label of milepost_stalled says why, as does the consumer's stalled notice.
      - eval_time: 3m
        alertname: MilepostOversizedRows
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders, partition: "3"}
            exp_annotations: {summary: orders/3 has rows of a size that its producer may drop or cut}
      - {eval_time: 10m, alertname: MilepostDown, exp_alerts: []}
      - eval_time: 25m
        alertname: MilepostDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A consumer is not running, or not in its group"}
  - name: a stall whose cause keeps changing
    interval: 1m
    input_series:
      - {series: 'milepost_stalled{job="cdc",instance="a",topic="orders",partition="3",cause="sink-blocked"}', values: '1 stale 1 stale 1 stale'}
      - {series: 'milepost_stalled{job="cdc",instance="a",topic="orders",partition="3",cause="sink-slow"}', values: '_ 1 stale 1 stale'}
      - {series: 'milepost_stalled{job="cdc",instance="b",cause="broker-unreachable"}', values: '1 stale 1 stale 1 stale'}
      - {series: 'milepost_stalled{job="cdc",instance="b",cause="not-in-group"}', values: '_ 1 stale 1 stale'}
      # This one recovers too soon to raise an alert.
      - {series: 'milepost_stalled{job="cdc",instance="a",topic="orders",partition="4",cause="sink-slow"}', values: '1 1 stale'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MilepostStalled, exp_alerts: []}
      - eval_time: 3m
        alertname: MilepostStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: cdc, instance: a, topic: orders, partition: "3"}
            exp_annotations: {summary: Progress has stopped for orders/3, description: *findCause}
          - exp_labels: {severity: warning, job: cdc, instance: b}
            exp_annotations: {summary: Progress has stopped for the whole consumer, description: *findCause}
      - {eval_time: 5m, alertname: MilepostStalled, exp_alerts: []}
