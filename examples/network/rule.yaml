# A VPC with a subnet in each zone and a security group, made of objects that a cloud's controller serves.
watch:
  apiVersion: network.example.com/v1alpha1
  kind: Network
crd:
  spec:
    cidr: string | default="10.0.0.0/16" immutable=true
    zones: map[string]integer | required=true description="Each zone, with the number of its subnet, from 0 to 255"
    ports: "[]integer | default=[443]"
  columns: {CIDR: .spec.cidr, VPC: .status.vpcID}

# An object of the cloud's is ready when its controller says so, and not before.
health:
  cloud.example.com:
    ready: self | condition('Synced')
    failed: self | condition('Terminal')

vars:
  vpcID: "{{ children.vpc.status.id | wait }}"
  subnetIDs: "{{ children.subnets | map(attribute='status.id') | wait }}"

children:
  vpc:
    template:
      apiVersion: cloud.example.com/v1alpha1
      kind: VPC
      spec: {cidr: "{{ spec.cidr }}"}
  subnets:
    for: zone, number in spec.zones | items
    template:
      apiVersion: cloud.example.com/v1alpha1
      kind: Subnet
      metadata: {name: "{{ metadata.name }}-{{ zone }}"}
      spec:
        vpcID: "{{ vars.vpcID }}"
        zone: "{{ zone }}"
        cidr: "{{ spec.cidr | cidr_subnet(8, number) }}"
  securityGroup:
    template:
      apiVersion: cloud.example.com/v1alpha1
      kind: SecurityGroup
      spec:
        vpcID: "{{ vars.vpcID }}"
        subnetIDs: "{{ vars.subnetIDs }}"
        ports: "{{ spec.ports }}"

status:
  vpcID: "{{ vars.vpcID }}"
  subnetIDs: "{{ vars.subnetIDs }}"

# A cloud refuses to delete what is in use, so each child goes before those that it reads.
finalize: {ordered: true}
