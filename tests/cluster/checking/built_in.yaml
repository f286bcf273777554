# Valid objects, and changes to them. A null takes a field out.
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: a}
  spec:
    selector: {matchLabels: {app: a}}
    template:
      metadata: {labels: {app: a}}
      spec:
        volumes: [{name: data, emptyDir: {}}]
        containers:
          - name: web
            image: nginx
            env: [{name: A, value: a}]
            ports: [{containerPort: 80}]
            volumeMounts: [{name: data, mountPath: /data}]
            readinessProbe: {httpGet: {port: 80}}
refused:
  - [metadata.name, My_App]
  - [metadata.labels, {team: two words}]
  - [metadata.labels, {a/b/c: x}]
  - [metadata.annotations, {two words: x}]
  - [metadata.finalizers, [a.example/x, a.example/x]]
  - [spec.selector, null]
  - [spec.replicas, -1]
  - [spec.strategy, {type: Rolling}]
  - [spec.strategy, {type: Recreate, rollingUpdate: {maxSurge: 1}}]
  - [spec.strategy, {rollingUpdate: {maxSurge: "1"}}]
  - [spec.template.metadata, null]
  - [spec.template.metadata.labels.app, b]
  - [spec.template.spec, null]
  - [spec.template.spec.containers, null]
  - [spec.template.spec.restartPolicy, Never]
  - [spec.template.spec.dnsPolicy, Cluster]
  - [spec.template.spec.nodeSelector, {zone: a b}]
  - [spec.template.spec.tolerations, [{operator: Exists, effect: Never}]]
  - [spec.template.spec.hostAliases, [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}]]
  - [spec.template.spec.imagePullSecrets, [{name: a}, {name: a}]]
  - [spec.template.spec.volumes, null]
  - [spec.template.spec.volumes.0.configMap, {name: a}]
  - [spec.template.spec.volumes, [{name: data, emptyDir: {}}, {name: a.conf, emptyDir: {}}]]
  - [spec.template.spec.containers.0.name, Web]
  - [spec.template.spec.containers.0.image, null]
  - [spec.template.spec.containers.0.imagePullPolicy, always]
  - [spec.template.spec.containers.0.env.0.valueFrom, {secretKeyRef: {name: a, key: a}}]
  - [spec.template.spec.containers.0.env.0, {name: A, valueFrom: {secretKeyRef: {name: a}}}]
  - [spec.template.spec.containers.0.env.0, {name: A, valueFrom: {configMapKeyRef: {key: a}}}]
  - [spec.template.spec.containers.0.ports.0.containerPort, 70000]
  - [spec.template.spec.containers.0.ports.0.name, prometheus-metrics]
  - [spec.template.spec.containers.0.ports.0.name, "80"]
  - [spec.template.spec.containers.0.ports.0.protocol, HTTP]
  - [spec.template.spec.containers.0.ports, [{containerPort: 80}, {containerPort: 80, protocol: TCP}]]
  - [spec.template.spec.containers.0.resources, {limits: {memory: 512MB}}]
  - [spec.template.spec.containers.0.resources, {limits: {cpu: 500m}, requests: {cpu: 1}}]
  - [spec.template.spec.containers.0.volumeMounts.0.name, other]
  - [spec.template.spec.containers.0.volumeMounts.0.mountPath, null]
  - [spec.template.spec.containers.0.readinessProbe, {periodSeconds: 5}]
  - [spec.template.spec.containers.0.readinessProbe.tcpSocket, {port: 80}]
  - [spec.template.spec.containers.0.readinessProbe.httpGet, {path: /}]
  - [spec.template.spec.containers.0.readinessProbe.httpGet.scheme, http]
  - [spec.template.spec.containers.0.readinessProbe.httpGet.port, "80"]
accepted:
  - [metadata.name, a.b]
  - [metadata.labels, {example.com/Team_1: ""}]
  - [metadata.annotations, {Example.com/Note: two words}]
  - [spec.replicas, 0]
  - [spec.strategy, {type: ""}]
  - [spec.selector, {matchExpressions: [{key: app, operator: In, values: [a, a]}]}]
  - [spec.template.metadata.labels.more, b]
  - [spec.template.spec.volumes, [{name: data}]]
  - [spec.template.spec.containers.0.env.0, {name: A, value: "", valueFrom: {secretKeyRef: {name: a, key: a}}}]
  - [spec.template.spec.containers.0.ports, [{containerPort: 53}, {containerPort: 53, protocol: UDP, name: ""}]]
  - [spec.template.spec.containers.0.resources, {limits: {cpu: 0.3, memory: "1e9"}, requests: {cpu: 300m}}]
  - [status, {replicas: 0}]
---
object:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: a}
  spec:
    selector: {matchLabels: {app: a}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
    template:
      metadata: {labels: {app: a}}
      spec: {containers: [{name: db, image: postgres, volumeMounts: [{name: data, mountPath: /data}]}]}
refused:
  - [spec.updateStrategy, {type: Recreate}]
  - [spec.volumeClaimTemplates.0.metadata.name, other]
  - [spec.volumeClaimTemplates.0.spec.resources.requests.storage, 1GB]
---
object:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: a}
  spec:
    schedule: "@daily"
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: busybox}]}}}}
refused:
  - [metadata.name, a-name-that-leaves-no-room-for-what-each-job-gets-added]
  - [spec.schedule, null]
  - [spec.concurrencyPolicy, Never]
  - [spec.jobTemplate.spec.template, null]
  - [spec.jobTemplate.spec.template.spec.restartPolicy, null]
  - [spec.jobTemplate.spec.template.spec.restartPolicy, Always]
accepted:
  - [spec.jobTemplate.spec.template.spec.restartPolicy, OnFailure]
---
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}
refused:
  - [metadata.name, a.b]
  - [spec, {selector: {app: a}}]
  - [spec.type, Loadbalancer]
  - [spec.selector, {app: a b}]
  - [spec.ports, [{port: 80}, {port: 81, name: b}]]
  - [spec.ports, [{port: 80, name: a}, {port: 81, name: a}]]
  - [spec.ports, [{port: 80, name: a}, {port: 80, name: b}]]
  - [spec.ports.0, {targetPort: 80}]
  - [spec.ports.0.name, HTTP]
  - [spec.ports.0.port, 0]
  - [spec.ports.0.protocol, tcp]
  - [spec.ports.0.nodePort, 30080]
accepted:
  - [spec, {clusterIP: None}]
  - [spec, {type: ExternalName, externalName: example.com}]
  - [spec.ports.0.name, prometheus-metrics]
  - [spec.ports.0.nodePort, 0]
---
object: {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: YQ==}}
refused:
  - [data.a, plain text]
  - [data.a, YQ]
  - [data, {a/b: YQ==}]
  - [stringData, {a b: a}]
accepted:
  - [data.a, "YWJj\nYWJj\n"]
  - [data.a, YR==]
  - [data.a, ""]
---
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
refused:
  - [data, {conf/a.conf: a}]
  - [binaryData, {a: "!"}]
accepted:
  - [data, {.Env_1-a: a, metadata: a}]
---
object:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: a}
  spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
refused:
  - [spec, {ingressClassName: a}]
  - [spec.rules.0.http.paths.0.pathType, null]
  - [spec.rules.0.http.paths.0.pathType, prefix]
  - [spec.rules.0.http.paths.0.backend.service.port, null]
  - [spec.rules.0.http.paths.0.backend.service.port.name, http]
accepted:
  - [spec.rules.0.http.paths.0.backend.service.port, {name: http, number: 0}]
---
object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: a}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
refused:
  - [spec.accessModes, null]
  - [spec.accessModes.0, RWO]
  - [spec.resources, null]
---
object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {pods: 10}}}
refused:
  - [spec.hard.pods, ten]
---
object: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1}}
refused:
  - [spec.maxUnavailable, 1]
  - [spec.maxUnavailable, 0]
---
object:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: a}
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
refused:
  - [spec.maxReplicas, null]
---
object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}}}
refused:
  - [spec.policyTypes, [ingress]]
accepted:
  - [spec.ingress, [{ports: [{port: 8000}, {port: 8000, endPort: 8100}]}]]
---
object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
refused:
  - [secrets, [{name: a}, {name: a}]]
accepted:
  - [imagePullSecrets, [{name: a}, {name: a}]]
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "Any:name"}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
refused:
  - [rules.0.apiGroups, null]
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: $ID}
  rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
refused:
  - [rules.0, {resources: [pods], verbs: [get]}]
  - [rules.0.verbs, null]
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: a}
  roleRef: {kind: Role, name: a}
  subjects: [{kind: ServiceAccount, name: a}]
refused:
  - [roleRef, null]
  - [roleRef.kind, role]
  - [subjects.0.kind, Team]
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: $ID}
  roleRef: {kind: ClusterRole, name: a}
  subjects: [{kind: ServiceAccount, name: a, namespace: a}]
refused:
  - [roleRef.kind, Role]
  - [subjects.0.namespace, null]
  - [subjects.0.kind, Team]
