apiVersion: 1
datasources:
  - name: skillbus
    uid: skillbus
    type: grafana-clickhouse-datasource
    isDefault: true
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: skillbus
      defaultDatabase: skillbus
    secureJsonData:
      # Without braces, as Grafana would expand a $ within the password again.
      password: $CLICKHOUSE_PASSWORD
