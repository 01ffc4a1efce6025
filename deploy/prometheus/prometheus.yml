global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Scrape each instance, never a load balancer: counters and jobd_leader are an instance's own.
  - job_name: jobd
    static_configs:
      - targets: ["jobd-1:7480", "jobd-2:7480"]
