apiVersion: 1
datasources:
  - name: queueing
    uid: queueing
    type: grafana-postgresql-datasource
    isDefault: true
    url: postgres:5432
    user: queueing_dashboard
    jsonData:
      database: queueing
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 8
    secureJsonData:
      # Without braces, Grafana expands it once, so the password may hold a dollar sign.
      password: $QUEUEING_DASHBOARD_PASSWORD
