apiVersion: v2
name: notebook
description: A page behind a generated password, with a cache
version: 1.0.0
dependencies:
  - {name: cache, version: 1.0.0, condition: cache.enabled}
