apiVersion: v2
name: cache
version: 1.4.0
dependencies:
  - {name: probe, version: 0.1.0, condition: probe.enabled}
