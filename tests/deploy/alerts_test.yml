# For `promtool test rules`. Each alert fires in one of these, and none on a healthy, busy server.
rule_files: [../../deploy/compose/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy server, which met one fault long ago
    interval: 1m
    input_series:
      - {series: 'up{job="malkus", instance="a"}', values: 1x60}
      - {series: 'malkus_serving{job="malkus", instance="a"}', values: 1x60}
      - {series: 'process_cpu_seconds_total{job="malkus", instance="a"}', values: 0+60x40 0+60x19}
      - {series: 'malkus_requests_total{job="malkus", instance="a", status="OK"}', values: 0+100x60}
      - series: 'malkus_requests_total{job="malkus", instance="a", status="RESOURCE_EXHAUSTED"}'
        values: 0+1x60
      - {series: 'malkus_requests_total{job="malkus", instance="a", status="INTERNAL"}', values: 1x60}
      - {series: 'malkus_queue_depth{job="malkus", instance="a", pool="workers"}', values: 6x60}
      - {series: 'malkus_workers{job="malkus", instance="a", pool="workers"}', values: 2x60}
      - {series: 'malkus_memory_bytes{job="malkus", instance="a"}', values: 70x60}
      - {series: 'malkus_memory_limit_bytes{job="malkus", instance="a"}', values: 100x60}
      - {series: 'malkus_compile_seconds_total{job="malkus", instance="a"}', values: 0+40x60}
      - {series: 'malkus_solve_seconds_total{job="malkus", instance="a"}', values: 0+60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}

  - name: one server drains for ever, and the other is down
    interval: 1m
    input_series:
      - {series: 'malkus_serving{job="malkus", instance="a"}', values: 1 0x9}
      - {series: 'up{job="malkus", instance="b"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: MalkusUnavailable, eval_time: 0m, exp_alerts: []}
      - alertname: MalkusUnavailable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No Malkus server takes requests.}
      - alertname: MalkusServerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: malkus, instance: b}
            exp_annotations: {summary: b does not answer on its admin address.}

  - name: the first fault, and a later one
    interval: 1m
    input_series:
      - series: 'malkus_requests_total{job="malkus", instance="a", method="Fit", status="INTERNAL"}'
        values: _x5 1x24 2x20
    alert_rule_test:
      - alertname: MalkusInternalErrors
        eval_time: 6m
        exp_alerts: &fault
          - exp_labels: {severity: warning, job: malkus, instance: a, method: Fit, status: INTERNAL}
            exp_annotations: {summary: Fit met a fault of Malkus on a.}
      - {alertname: MalkusInternalErrors, eval_time: 25m, exp_alerts: []}
      - {alertname: MalkusInternalErrors, eval_time: 32m, exp_alerts: *fault}

  - name: a server in every kind of trouble
    interval: 1m
    input_series:
      - series: 'process_cpu_seconds_total{job="malkus", instance="a"}'
        values: 1+9x5 1+9x5 1+9x5 1+9x15
      - {series: 'malkus_requests_total{job="malkus", instance="a", status="OK"}', values: 0+90x30}
      - series: 'malkus_requests_total{job="malkus", instance="a", status="RESOURCE_EXHAUSTED"}'
        values: 0+10x30
      - {series: 'malkus_queue_depth{job="malkus", instance="a", pool="workers"}', values: 9x30}
      - {series: 'malkus_workers{job="malkus", instance="a", pool="workers"}', values: 2x30}
      - {series: 'malkus_memory_bytes{job="malkus", instance="a"}', values: 85x30}
      - {series: 'malkus_memory_limit_bytes{job="malkus", instance="a"}', values: 100x30}
      - {series: 'malkus_compile_seconds_total{job="malkus", instance="a"}', values: 0+60x30}
      - {series: 'malkus_solve_seconds_total{job="malkus", instance="a"}', values: 0+6x30}
    alert_rule_test:
      - alertname: MalkusRestarting
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: malkus, instance: a}
            exp_annotations: {summary: a has restarted 3 times in 30 minutes.}
      - alertname: MalkusRefusingRequests
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: malkus}
            exp_annotations: {summary: 10% of the requests find their server busy.}
      - alertname: MalkusSaturated
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: malkus, instance: a, pool: workers}
            exp_annotations: {summary: Over four jobs wait for each of the workers of a.}
      - alertname: MalkusMemoryBudgetNearlyFull
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: malkus, instance: a}
            exp_annotations: {summary: Requests hold 85% of the budget on a.}
      - alertname: MalkusMostlyCompiling
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: info, job: malkus, instance: a}
            exp_annotations: {summary: a spends longer on compiling models than on running them.}
