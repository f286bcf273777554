apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$GROUP}
spec:
  group: $GROUP
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
    - {name: v1beta1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata: {type: object}
            spec:
              type: object
              required: [size, mode]
              properties:
                size: {type: integer, minimum: 1}
                mode: {type: string, default: fast, enum: [fast, slow]}
                version: {type: string, pattern: "^[0-9.]+$"}
                zone: {type: string, x-kubernetes-validations: [{rule: "self != 'none'"}], maxLength: 9}
                ratio: {type: number}
                port: {x-kubernetes-int-or-string: true}
                tags: {type: object, additionalProperties: {type: string}}
                names: {type: array, items: {type: string}}
                unique: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: boolean}}}
                embedded: {type: object, x-kubernetes-embedded-resource: true, properties: {data: {type: string}}}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [number, scheme]
                  items:
                    type: object
                    required: [number]
                    properties: {number: {type: integer}, scheme: {type: string, default: http}}
