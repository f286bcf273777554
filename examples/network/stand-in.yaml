# The cloud's controller, for `bylaw dev --stand-in`.
apiVersion: cloud.example.com/v1alpha1
kind: VPC
delay: 3s
deletionDelay: 2s
status:
  id: "vpc-{{ metadata.uid[:8] }}"
  conditions: [{type: Synced, status: "True"}]
---
apiVersion: cloud.example.com/v1alpha1
kind: Subnet
delay: 2s
deletionDelay: 2s
status:
  id: "subnet-{{ metadata.uid[:8] }}"
  conditions: [{type: Synced, status: "True"}]
---
apiVersion: cloud.example.com/v1alpha1
kind: SecurityGroup
delay: 1s
deletionDelay: 2s
status:
  id: "sg-{{ metadata.uid[:8] }}"
  conditions: [{type: Synced, status: "True"}]
