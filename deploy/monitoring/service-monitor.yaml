apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: bylaw
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: bylaw}
  # With shards, each Deployment elects its own leader.
  podTargetLabels: [app.kubernetes.io/component]
  endpoints:
    - port: metrics
