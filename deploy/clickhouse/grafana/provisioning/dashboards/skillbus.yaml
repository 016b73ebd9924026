apiVersion: 1
providers:
  - name: skillbus
    type: file
    options:
      path: /var/lib/grafana/dashboards
