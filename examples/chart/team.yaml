apiVersion: charts.example.com/v1alpha1
kind: Notebook
metadata:
  name: team
spec:
  title: The team's notes
  cache:
    megabytes: 128
