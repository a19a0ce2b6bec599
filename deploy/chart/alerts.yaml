# Prometheus rules for iggybridge. docs/runbook.md says what to do about each.
groups:
  - name: iggybridge
    rules:
      - alert: IggyBridgeAbsent
        # The second part notices one source that is gone while others are scraped, for a day.
        expr: |
          absent(iggybridge_build_info)
          or (
            max by (job, source) (max_over_time(iggybridge_build_info[1d]))
            unless max by (job, source) (iggybridge_build_info)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No bridge is being scraped{{ with $labels.source }} for {{ . }}{{ end }}.'

      - alert: IggyBridgeNoActiveSink
        expr: max by (job, source, sink) (iggybridge_role{role="active"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No bridge delivers {{ $labels.source }} to {{ $labels.sink }}.'

      - alert: IggyBridgeNotReady
        expr: iggybridge_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} neither delivers {{ $labels.source }} to {{ $labels.sink }} nor could take over.'

      - alert: IggyBridgeLagging
        # Every bridge reports the destination's lag, so a takeover or a restart does not end the alert.
        expr: max by (job, source, sink) (iggybridge_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.sink }} is {{ $value | humanizeDuration }} behind {{ $labels.source }}.'

      - alert: IggyBridgeIggySlow
        expr: iggybridge_iggy_latency_seconds > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The Iggy of {{ $labels.source }} takes {{ $value | humanizeDuration }} to answer.'

      - alert: IggyBridgeCursorNearExpiry
        expr: iggybridge_expiry_ratio > 0.5
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.sink }} lags by {{ $value | humanizePercentage }} of the history that {{ $labels.source }} retains.'

      - alert: IggyBridgeHoldsEvictedChanges
        expr: iggybridge_evicted_changes > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Do not stop {{ $labels.instance }}: it holds {{ $value | humanize }} changes that {{ $labels.source }} has evicted and {{ $labels.sink }} lacks.'

      - alert: IggyBridgeLostHistory
        # A new process can rebuild before its first scrape, and then its counter is never seen to grow.
        # The second part is for a new series, and the third for a restart under the same labels.
        expr: |
          increase(iggybridge_rebuilds_total{reason=~"expired|reset|destination_lost"}[15m]) > 0
          or (
            iggybridge_rebuilds_total{reason=~"expired|reset|destination_lost"} > 0
            unless max_over_time(iggybridge_rebuilds_total[1h] offset 15m)
          )
          or (
            iggybridge_rebuilds_total{reason=~"expired|reset|destination_lost"} > 0
            and on (job, instance) changes(process_start_time_seconds[15m]) > 0
          )
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.sink }} may lack changes of {{ $labels.source }}: {{ $labels.reason }}.'

      - alert: IggyBridgeRouteGap
        # The three parts are those of the alert above.
        expr: |
          increase(iggybridge_events_total{kind="gap"}[15m]) > 0
          or (iggybridge_events_total{kind="gap"} > 0 unless max_over_time(iggybridge_events_total{kind="gap"}[1h] offset 15m))
          or (iggybridge_events_total{kind="gap"} > 0 and on (job, instance) changes(process_start_time_seconds[15m]) > 0)
        labels: {severity: warning}
        annotations:
          summary: 'The route {{ $labels.sink }} has told its consumers that changes of {{ $labels.source }} may be missing.'

      - alert: IggyBridgeRouteFilterFailing
        expr: increase(iggybridge_errors_total{cause="where"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'The route {{ $labels.sink }} of {{ $labels.source }} has left out events on which its WHERE failed.'

      - alert: IggyBridgeEventTooLarge
        expr: increase(iggybridge_errors_total{cause="too_large"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.sink }} of {{ $labels.source }} holds at an event that is too large for it.'

      - alert: IggyBridgeRebuildFailing
        expr: increase(iggybridge_errors_total{cause="rebuild"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: 'The snapshots of {{ $labels.source }} for {{ $labels.sink }} keep failing.'

      - alert: IggyBridgeFencedOften
        # Summed, since the bridges take turns at being deposed.
        expr: sum by (job, source, sink) (increase(iggybridge_errors_total{cause="fenced"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: 'The bridges of {{ $labels.source }} keep taking {{ $labels.sink }} from each other.'
