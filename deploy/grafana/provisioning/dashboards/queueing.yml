apiVersion: 1
providers:
  - name: queueing
    folder: queueing
    type: file
    options:
      path: /etc/grafana/dashboards
