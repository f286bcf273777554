# Optional. Needs the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bylaw-system
resources:
  - alerts.yaml
  - service-monitor.yaml
