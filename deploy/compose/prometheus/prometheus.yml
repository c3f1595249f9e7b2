global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the Grafana dashboard rely on this job's name.
  - job_name: malkus
    dns_sd_configs:
      - {names: [malkus], type: A, port: 8081, refresh_interval: 10s}
