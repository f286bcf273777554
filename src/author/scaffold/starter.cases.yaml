# `bylaw test` runs these cases, with no cluster. An expectation names only the fields that it is about.
name: the page shows the message
parent:
  spec: {message: Hello}
expect:
  children:
    page:
      data: {index.html: <h1>Hello</h1>}
---
name: the spec sets the number of pods, and the status has the address
parent:
  metadata: {name: docs, namespace: team}
  spec: {message: Hello, replicas: 3}
expect:
  children:
    deployment:
      spec: {replicas: 3}
  status: {url: "http://docs.team.svc"}
---
name: a parent needs a message
parent:
  spec: {replicas: 1}
expect:
  error: "spec.message: is required"
