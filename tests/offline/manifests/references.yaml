apiVersion: apps/v1
kind: Deployment
metadata: {name: @NAME-web, namespace: @SPACE, labels: {app.kubernetes.io/name: shop, app.kubernetes.io/instance: @NAME}}
spec:
  selector: {matchLabels: {app: @NAME-web}}
  template:
    metadata: {labels: {app: @NAME-web}}
    spec:
      serviceAccountName: @NAME
      priorityClassName: @NAME-high
      nodeSelector: {app: shop-web}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: zone, labelSelector: {matchExpressions: [{key: app, operator: In, values: [@NAME-web]}]}}
      initContainers:
        - {name: wait, image: busybox, command: [sh, -c, "until nc -z @NAME-db 5432; do sleep 1; done"]}
        - {name: ask, image: busybox, args: [nslookup, @NAME-db]}
      containers:
        - name: shop-web
          image: example/shop-web:2
          command: [shop-web]
          args: [--configmap=$(POD_NAMESPACE)/@NAME-config, --namespace, @SPACE, --cache=/var/shop-web/cache]
          envFrom: [{configMapRef: {name: @NAME-config}}, {secretRef: {name: shop-login}}]
          env:
            - {name: DB_HOST, value: @NAME-db}
            - {name: DB_USER, value: shop}
            - {name: BACKEND, value: @NAME-db}
            - {name: DB_URL, value: "postgres://shop:$(PASSWORD)@@NAME-db.@SPACE:5432/shop"}
            - {name: PEERS, value: "@NAME-db-0.@NAME-db.@SPACE.svc.cluster.local,@NAME-db-1.@NAME-db"}
            - {name: ELSEWHERE, value: "http://shop-db.staging.svc https://shop-web.example.com"}
            - {name: STAGE, value: production}
            - {name: MODE, valueFrom: {configMapKeyRef: {name: @NAME-config, key: shop-web}}}
          volumeMounts: [{name: shop-files, mountPath: /shop-files}]
      volumes:
        - {name: shop-files, persistentVolumeClaim: {claimName: @NAME-files}}
        - {name: first, persistentVolumeClaim: {claimName: data-@NAME-db-0}}
        - {name: all, projected: {sources: [{configMap: {name: @NAME-config}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: @NAME-db, namespace: @SPACE}
spec:
  serviceName: @NAME-db
  selector: {matchLabels: {app: @NAME-db}}
  template: {metadata: {labels: {app: @NAME-db}}, spec: {containers: [{name: db, image: postgres}]}}
  volumeClaimTemplates: [{metadata: {name: data}}]
---
apiVersion: v1
kind: Service
metadata: {name: @NAME-db, namespace: @SPACE}
spec: {clusterIP: None, selector: {statefulset.kubernetes.io/pod-name: @NAME-db-0}, ports: [{port: 5432}]}
---
apiVersion: v1
kind: Service
metadata: {name: @NAME-web, namespace: @SPACE, labels: {app: @NAME-web}}
spec: {selector: {app: @NAME-web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: @NAME-alias, namespace: edge}
spec: {type: ExternalName, externalName: @NAME-web.@SPACE.svc.cluster.local}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: @NAME-config, namespace: @SPACE}
data:
  nginx.conf: |
    upstream app { server @NAME-web:80; }
    root /srv/shop-web;
  start.sh: |
    printf 'a\n@NAME-db:5432'
    mysql -h@NAME-db "${DB_HOST:-@NAME-db}"
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: @NAME, namespace: @SPACE}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: @NAME-files, namespace: @SPACE}, spec: {volumeName: @NAME-disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: @NAME-disk}, spec: {claimRef: {name: @NAME-files, namespace: @SPACE}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: @NAME-high}, value: 10}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: @NAME-web, namespace: @SPACE}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: @NAME-web}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: @NAME
  namespace: @SPACE
  annotations: {nginx.ingress.kubernetes.io/auth-url: "http://@NAME-web.@SPACE.svc/auth"}
spec:
  defaultBackend: {service: {name: @NAME-web, port: {number: 80}}}
  rules:
    - host: shop.example.com
      http: {paths: [{path: /shop-web, pathType: Prefix, backend: {service: {name: shop-old, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: @NAME-db, namespace: @SPACE}
spec:
  podSelector: {matchLabels: {app: @NAME-db}}
  ingress:
    - from:
        - podSelector: {matchLabels: {app: @NAME-web}}
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: @SPACE}}
        - podSelector: {matchLabels: {app: shop-web}}
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: staging}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: @NAME-reader, namespace: @SPACE}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [@NAME-config, shop-leader], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: @NAME-reader, namespace: @SPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: @NAME-reader}
subjects:
  - {kind: ServiceAccount, name: @NAME, namespace: @SPACE}
  - {kind: ServiceAccount, name: shop, namespace: staging}
  - {kind: User, name: "system:serviceaccount:@SPACE:@NAME"}
  - {kind: Group, name: shop}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: @NAME, annotations: {cert-manager.io/inject-ca-from: @SPACE/@NAME-serving}}
webhooks: [{name: shop.example.com, clientConfig: {service: {name: @NAME-web, namespace: @SPACE}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.shop.example.com}
spec: {service: {name: @NAME-web, namespace: @SPACE}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: @NAME-serving, namespace: @SPACE}
spec: {secretName: shop-serving, dnsNames: [@NAME-web, @NAME-web.@SPACE.svc], issuerRef: {kind: ClusterIssuer, name: shop}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: @NAME, namespace: @SPACE}
spec: {rules: [{backendRefs: [{name: @NAME-web, port: 80}, {name: shop-web, namespace: staging, port: 80}]}]}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: @NAME, namespace: monitoring}
spec: {selector: {matchLabels: {app: @NAME-web}}, namespaceSelector: {matchNames: [@SPACE]}}
