global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - "*alerts.yml"

# Compose answers a service's name with the address of each of its containers.
scrape_configs:
  - job_name: gateway
    dns_sd_configs:
      - { names: [gateway], type: A, port: 9464, refresh_interval: 5s }
  - job_name: worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 5s }
  - job_name: completer
    dns_sd_configs:
      - { names: [completer], type: A, port: 9464, refresh_interval: 5s }
  - job_name: lf
    dns_sd_configs:
      - { names: [lf], type: A, port: 9464, refresh_interval: 5s }
