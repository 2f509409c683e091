global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tensorgate
    static_configs:
      - targets: ["gateway:8080"]
