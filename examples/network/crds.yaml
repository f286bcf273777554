# The kinds of an imaginary cloud. A real one's controller brings its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vpcs.cloud.example.com}
spec:
  group: cloud.example.com
  names: {kind: VPC, plural: vpcs}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: ID, type: string, jsonPath: .status.id}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                cidr: {type: string}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: subnets.cloud.example.com}
spec:
  group: cloud.example.com
  names: {kind: Subnet, plural: subnets}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: ID, type: string, jsonPath: .status.id}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                vpcID: {type: string}
                zone: {type: string}
                cidr: {type: string}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitygroups.cloud.example.com}
spec:
  group: cloud.example.com
  names: {kind: SecurityGroup, plural: securitygroups}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: ID, type: string, jsonPath: .status.id}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                vpcID: {type: string}
                subnetIDs: {type: array, items: {type: string}}
                ports: {type: array, items: {type: integer}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
