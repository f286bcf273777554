name: the spec is the chart's values, and its subchart's
parent: team.yaml
assumeReady: true
expect:
  status: {secret: team-login}
  paths:
    children.release[?@.kind == 'ConfigMap'].data['index.html']: "<h1>The team's notes</h1>\n"
    children.release[?@.metadata.name == 'team-cache' && @.kind == 'Deployment']..args: [--memory-limit=128]
---
name: a subchart that is turned off makes nothing
parent:
  spec: {cache: {enabled: false}}
assumeReady: true
expect:
  paths:
    children.release[?@.kind == 'Deployment'].metadata.name: [example]
---
name: nothing else is made until the hook has ended
parent: team.yaml
expect:
  conditions:
    Ready: {message: "children.release: waiting for the hook Job team-migrate to end"}
---
name: the chart's own checks are the parent's errors
parent:
  spec: {title: ""}
expect:
  error: "notebook/templates/page.yaml:9: a notebook needs a title"
