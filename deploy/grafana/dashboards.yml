apiVersion: 1
providers:
  - name: w2v-stream
    type: file
    options: {path: /etc/grafana/dashboards}
