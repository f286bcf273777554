# Subcharts, values, hooks and the order of objects. Each file of ci/ is compared with Helm.
apiVersion: v2
name: family
version: 0.1.0
dependencies:
  - {name: cache, version: ^1, condition: "cache.absent,cache.enabled", import-values: [sizes, {child: port, parent: from.cache}]}
  - {name: cache, version: 1.x, alias: spare, tags: [extras, spares]}
  - {name: shared, version: "*"}
