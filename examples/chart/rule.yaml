# An unmodified Helm chart as an operator. A parent's spec is the chart's values.
watch:
  apiVersion: charts.example.com/v1alpha1
  kind: Notebook
crd:
  openAPI: {x-kubernetes-preserve-unknown-fields: true}

children:
  release:
    chart: notebook
    kinds: [ConfigMap, Secret, Service, Deployment.apps, Job.batch]
    # A release of this chart that `helm install` made is taken over by the parent with its name.
    adopt: true

status:
  secret: "{{ children.release | selectattr('kind', 'eq', 'Secret') | map(attribute='metadata.name') | first }}"
