apiVersion: platform.example.com/v1alpha1
kind: Tenant
metadata:
  name: payments
spec:
  members:
    - {name: payments-leads, kind: Group, role: admin}
    - {name: payments-developers, kind: Group}
    - {name: auditor@example.com, role: view}
  quota:
    cpu: "8"
