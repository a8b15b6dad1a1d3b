# Example rules for a scrape job named "pulseward". Send them by a way that does not depend on Pulseward.
# A counter with labels appears with its first event, which increase() does not see: hence the "unless ... offset".
# To a new Prometheus every counter has just appeared: hence the "and ... up offset".
groups:
  - name: pulseward
    rules:
      - alert: PulsewardDown
        expr: up{job="pulseward"} == 0 or absent(up{job="pulseward"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Pulseward does not answer. Assume that no patient is monitored.
      - alert: PulsewardNotReady
        expr: pulseward_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Pulseward cannot watch its patients. /readyz says why.
      - alert: PulsewardHearsNothing
        expr: sum(rate(pulseward_readings_total[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No readings arrive. Check the devices' network and the broker's certificate.
      - alert: PulsewardLagging
        expr: pulseward_lag_seconds > 30 and rate(pulseward_readings_total[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Readings are over 30 s old when they are examined, so alerts come late.
      - alert: PulsewardRefusing
        expr: |-
          increase(pulseward_refusals_total[10m]) > 0
          or (pulseward_refusals_total unless pulseward_refusals_total offset 10m) and on (job, instance) up offset 10m
        labels: { severity: warning }
        annotations:
          summary: Messages are refused as {{ $labels.reason }}. See /api/v1/refusals.
      - alert: PulsewardBrokerDropping
        # Not the counter: drops during an outage are counted at the start, before the first scrape.
        expr: time() - pulseward_broker_last_drop_timestamp_seconds < 900
        labels: { severity: critical }
        annotations:
          summary: The broker dropped messages, which may have been readings.
      - alert: PulsewardLogGrowing
        expr: min_over_time(pulseward_unsent_batches[5m]) > 0 and deriv(pulseward_unsent_batches[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Batches pile up for InfluxDB. Alerts still work, but history is behind and the disk fills.
      - alert: PulsewardOutboxStuck
        expr: min_over_time(pulseward_outbox_pages[3m]) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Pages have been waiting for a destination for minutes.
      - alert: PulsewardDeliveriesFailing
        expr: |-
          increase(pulseward_page_attempts_total{status="failed"}[15m]) > 0
          or (pulseward_page_attempts_total{status="failed"}
              unless pulseward_page_attempts_total{status="failed"} offset 15m) and on (job, instance) up offset 15m
        labels: { severity: critical }
        annotations:
          summary: A page was given up, and may have reached nobody.
      - alert: PulsewardDegraded
        expr: pulseward_problems > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Something is wrong. /healthz lists it.
