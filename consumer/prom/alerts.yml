# Each alert's remedy is in docs/runbook.md.
groups:
  - name: milepost
    rules:
      - alert: MilepostRetentionWarning
        expr: milepost_retention_risk == 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} has used more than half of its retention"
      - alert: MilepostRetentionCritical
        expr: milepost_retention_risk >= 3 or (milepost_retention_risk == 2 and milepost_time_to_loss_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} is about to lose uncommitted data, or has"
      - alert: MilepostRetentionUnknown
        expr: milepost_retention_risk == 0 and milepost_lag_seconds > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} is behind, and its retention is not known"
      - alert: MilepostStalled
        # With the cause among the alert's labels, each change of cause would restart the timer.
        expr: max without (cause) (milepost_stalled) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Progress has stopped for {{ if $labels.topic }}{{ $labels.topic }}/{{ $labels.partition }}{{ else }}the whole consumer{{ end }}"
          description: The cause label of milepost_stalled says why, as does the consumer's stalled notice.
      - alert: MilepostOversizedRows
        # The second part sees a row that came before the first scrape.
        expr: increase(milepost_oversized_rows_total[15m]) > 0 or (milepost_oversized_rows_total > 0 unless milepost_oversized_rows_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} has rows of a size that its producer may drop or cut"
      - alert: MilepostDeadLetters
        expr: increase(milepost_dead_letters_total[15m]) > 0 or (milepost_dead_letters_total > 0 unless milepost_dead_letters_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} has set changes aside as dead letters; mend the cause, and replay them"
      # A consumer that is down reports no risk, while its data goes on ageing.
      # With several groups, copy this rule for each, with its label in both parts.
      - alert: MilepostDown
        expr: milepost_member == 0 or absent(milepost_member)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A consumer is not running, or not in its group
