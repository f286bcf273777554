name: each child waits for the ids that it needs
parent: prod.yaml
expect:
  children: {vpc: {spec: {cidr: 10.20.0.0/16}}}
  waiting: [subnets, securityGroup]
steps:
  - statuses:
      vpc: {id: vpc-1, conditions: [{type: Synced, status: "True"}]}
    expect:
      children:
        subnets:
          - spec: {vpcID: vpc-1, zone: a, cidr: 10.20.0.0/24}
          - spec: {vpcID: vpc-1, zone: b, cidr: 10.20.1.0/24}
      status: {vpcID: vpc-1, subnetIDs: null}
  - statuses:
      subnets: [{id: subnet-a}, null]
    expect:
      waiting: [securityGroup]
  - statuses:
      subnets: {id: "subnet-{{ spec.zone }}", conditions: [{type: Synced, status: "True"}]}
    expect:
      children: {securityGroup: {spec: {subnetIDs: [subnet-a, subnet-b], ports: [443]}}}
      conditions: {Ready: false}
  - statuses:
      securityGroup: {id: sg-1, conditions: [{type: Synced, status: "True"}]}
    expect:
      conditions: {Ready: true}
---
name: a VPC that the cloud refuses stalls the Network
parent: prod.yaml
steps:
  - statuses:
      vpc: {conditions: [{type: Terminal, status: "True", message: too many VPCs}]}
    expect:
      error: too many VPCs
      conditions: {Stalled: true}
---
name: a zone that is dropped loses its subnet, and the others keep their ranges
parent: prod.yaml
steps:
  - statuses: {vpc: {id: vpc-1}}
    expect: {waiting: [securityGroup]}
  - statuses: {subnets: {id: "subnet-{{ spec.zone }}"}}
    expect: {waiting: []}
  - parent: {spec: {zones: {a: null}}}
    expect:
      deleted: [subnets/prod-a]
      children:
        subnets: [{spec: {cidr: 10.20.1.0/24}}]
        securityGroup: {spec: {subnetIDs: [subnet-b]}}
---
name: a deleted Network loses its children in reverse order
parent: prod.yaml
steps:
  - statuses: {vpc: {id: vpc-1}}
    expect: {waiting: [securityGroup]}
  - statuses: {subnets: {id: "subnet-{{ spec.zone }}"}}
    expect: {waiting: []}
  - deleting: true
    expect: {deleted: [securityGroup]}
  - expect: {deleted: [subnets]}
  - expect: {deleted: [vpc], gone: false}
  - expect: {gone: true}
