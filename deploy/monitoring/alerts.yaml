apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: bylaw
spec:
  groups:
    - name: bylaw
      rules:
        - alert: BylawDown
          expr: absent(bylaw_leader)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No bylaw pod reports metrics.
        - alert: BylawHasNoLeader
          expr: max by (namespace, job, app_kubernetes_io_component) (bylaw_leader) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No bylaw pod in {{ $labels.namespace }} holds the Lease, so nothing is reconciled.
        - alert: BylawRuleFailed
          expr: max by (namespace, job) (bylaw_rules_in_error) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A rule failed to load. Its last good version runs only until the pod restarts.
            description: kubectl get events -n {{ $labels.namespace }} --field-selector reason=RuleFailed
        - alert: BylawParentsStalled
          expr: sum by (namespace, job, rule) (bylaw_parents{state="stalled"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} parents of the rule {{ $labels.rule }} are stalled."
            description: bylaw status -A gives each one's reason.
        - alert: BylawRolloutHalted
          expr: max by (namespace, job, rule) (bylaw_rollout_halted) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The rollout of the rule {{ $labels.rule }} has halted.
        - alert: BylawRequestsFailing
          expr: sum by (namespace, job) (rate(bylaw_api_requests_total{code=~"401|403|5.."}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The API server keeps refusing or failing bylaw's requests.
