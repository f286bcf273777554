apiVersion: db.example.com/v1alpha1
kind: Postgres
metadata:
  name: orders
spec:
  version: "17.6"
  settings:
    max_connections: 50
    log_min_duration_statement: 500ms
  storage:
    size: 2Gi
