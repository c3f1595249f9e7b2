# docs/operations.md says what to do about each. tests/deploy/alerts_test.yml tests them.
groups:
  - name: malkus
    rules:
      # A server that has stopped leaves DNS, and with it the targets, so `up` alone would miss it.
      - alert: MalkusUnavailable
        expr: absent(malkus_serving{job="malkus"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No Malkus server takes requests.

      - alert: MalkusServerDown
        expr: up{job="malkus"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its admin address."

      - alert: MalkusRestarting
        expr: resets(process_cpu_seconds_total{job="malkus"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."

      # A status has no series before its first request, and increase() cannot see that one.
      - alert: MalkusInternalErrors
        expr: |
          increase(malkus_requests_total{job="malkus", status="INTERNAL"}[10m]) > 0
          or (
            malkus_requests_total{job="malkus", status="INTERNAL"} > 0
            unless last_over_time(malkus_requests_total{job="malkus", status="INTERNAL"}[1h] offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.method }} met a fault of Malkus on {{ $labels.instance }}."

      - alert: MalkusRefusingRequests
        expr: |
          sum by (job) (rate(malkus_requests_total{job="malkus", status="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (job) (rate(malkus_requests_total{job="malkus"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests find their server busy."

      # A request's wait for threads grows with its length, so the queue is the better sign.
      - alert: MalkusSaturated
        expr: |
          avg_over_time(malkus_queue_depth{job="malkus"}[5m]) > 4 * malkus_workers{job="malkus"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over four jobs wait for each of the {{ $labels.pool }} of {{ $labels.instance }}."

      # Large requests are refused from seven eighths of the budget on.
      - alert: MalkusMemoryBudgetNearlyFull
        expr: malkus_memory_bytes{job="malkus"} / malkus_memory_limit_bytes{job="malkus"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests hold {{ $value | humanizePercentage }} of the budget on {{ $labels.instance }}."

      - alert: MalkusMostlyCompiling
        expr: |
          rate(malkus_compile_seconds_total{job="malkus"}[10m])
          > rate(malkus_solve_seconds_total{job="malkus"}[10m]) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} spends longer on compiling models than on running them."
