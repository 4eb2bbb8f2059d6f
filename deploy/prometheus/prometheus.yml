global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/learner-alerts.yml
  - /etc/prometheus/api-alerts.yml

# The rules and the dashboard rely on these job names.
scrape_configs:
  - job_name: w2v-learner
    static_configs: [{targets: ["learner:9108"]}]
  - job_name: w2v-api
    authorization: {credentials_file: /run/secrets/api_key}
    static_configs: [{targets: ["api:8000"]}]
