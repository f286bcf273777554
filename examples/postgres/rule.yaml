# One PostgreSQL server with a generated password that can rotate, backups, and data that outlives its parent.
watch:
  apiVersion: db.example.com/v1alpha1
  kind: Postgres
crd:
  plural: postgreses
  shortNames: [pg]
  spec:
    image: string | default="postgres" description="Image without its tag. It needs sh, PostgreSQL on its PATH, and a user 999."
    version: string | required=true pattern="^[0-9]+[.][0-9]+$" maxLength=16 description="The image's tag, such as 17.6"
    settings: map[string]intOrString | description="Entries for postgresql.conf. A change restarts the server."
    resources: k8s.ResourceRequirements
    rotation: string | description="When to change the password, in cron's notation and UTC; never when absent"
    storage:
      size: quantity | default="1Gi"
      className: string | immutable=true
    backup:
      schedule: string | default="0 3 * * *" description="When to dump the database, in cron's notation"
      keep: integer | default=7 minimum=1 description="How many dumps to keep"
      size: quantity | default="1Gi"
  validations:
    - rule: self.version.split('.')[0] == oldSelf.version.split('.')[0]
      message: the major version cannot change; dump the database and restore it into a new Postgres
  columns: {Version: .spec.version, Last-Backup: .status.lastBackup}

vars:
  # Short enough that every name made from it is valid.
  name: "{{ metadata.name | dns_name(40) }}"
  host: "{{ vars.name }}.{{ metadata.namespace }}.svc"
  image: "{{ spec.image }}:{{ spec.version }}"
  labels: {app.kubernetes.io/name: postgres, app.kubernetes.io/instance: "{{ vars.name }}"}
  config: |
    listen_addresses = '*'
    unix_socket_directories = ''
    hba_file = '/config/pg_hba.conf'
    {% for key, value in spec.settings | items %}
    {{ key }} = '{{ value | string | replace("'", "''") }}'
    {% endfor %}
  pod:
    automountServiceAccountToken: false
    securityContext:
      runAsNonRoot: true
      runAsUser: 999
      runAsGroup: 999
      fsGroup: 999
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: {type: RuntimeDefault}
  container:
    image: "{{ vars.image }}"
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  client:
    $merge: vars.container
    envFrom: [{secretRef: {name: "{{ vars.name }}-connection"}}]
  backupJob:
    backoffLimit: 4
    template:
      spec:
        $merge: vars.pod
        restartPolicy: Never
        volumes: [{name: backups, persistentVolumeClaim: {claimName: "{{ vars.name }}-backups"}}]
        containers:
          - $merge: vars.client
            name: backup
            workingDir: /backups
            volumeMounts: [{name: backups, mountPath: /backups}]
            command:
              - sh
              - -ec
              - |
                # Only a whole dump gets the name that counts towards those kept.
                trap 'rm -f "$HOSTNAME.partial"' EXIT
                pg_dump --format=custom --file="$HOSTNAME.partial"
                mv "$HOSTNAME.partial" "$(date -u +%Y%m%dT%H%M%SZ).dump"
                ls -r *.dump | tail -n +{{ spec.backup.keep + 1 }} | xargs rm -f

children:
  # For `envFrom` in clients. Like the claims, it is retained when the parent is deleted.
  connection:
    generate:
      PGPASSWORD: {length: 32, rotate: "{{ cron(spec.rotation) }}"}
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: "{{ vars.name }}-connection"}
      stringData:
        PGHOST: "{{ vars.host }}"
        PGUSER: app
        PGDATABASE: app
        DATABASE_URL: "postgresql://app:{{ generated.PGPASSWORD }}@{{ vars.host }}:5432/app"

  config:
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ vars.name }}-config"}
      data:
        postgresql.conf: "{{ vars.config }}"
        pg_hba.conf: host all all all scram-sha-256

  data:
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: "{{ vars.name }}-data"}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: "{{ spec.storage.className }}"
        resources: {requests: {storage: "{{ spec.storage.size }}"}}

  backups:
    # Most storage classes leave a claim Pending until a pod uses it, here at the first backup.
    ready: self.status.phase != 'Lost'
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: "{{ vars.name }}-backups"}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: "{{ spec.storage.className }}"
        resources: {requests: {storage: "{{ spec.backup.size }}"}}

  service:
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: "{{ vars.name }}"}
      spec:
        selector: "{{ vars.labels }}"
        ports: [{name: postgres, port: 5432}]

  database:
    after: [connection, config]
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: "{{ vars.name }}"}
      spec:
        replicas: 1
        serviceName: "{{ vars.name }}"
        # Under the default policy, a pod broken by a bad setting is not replaced when the setting is mended.
        podManagementPolicy: Parallel
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata:
            labels: "{{ vars.labels }}"
            annotations: {checksum/config: "{{ vars.config | sha256 }}"}
          spec:
            $merge: vars.pod
            volumes:
              - {name: data, persistentVolumeClaim: {claimName: "{{ vars.name }}-data"}}
              - {name: config, configMap: {name: "{{ vars.name }}-config"}}
              - name: password
                secret: {secretName: "{{ vars.name }}-connection", items: [{key: PGPASSWORD, path: password}]}
            containers:
              - $merge: vars.container
                name: postgres
                resources: "{{ spec.resources }}"
                ports: [{name: postgres, containerPort: 5432}]
                env: [{name: PGDATA, value: /data/postgres}]
                volumeMounts:
                  - {name: data, mountPath: /data}
                  - {name: config, mountPath: /config}
                  - {name: password, mountPath: /secret}
                readinessProbe:
                  exec: {command: [pg_isready, --host=127.0.0.1, --username=app]}
                  periodSeconds: 5
                  timeoutSeconds: 5
                command:
                  - sh
                  - -ec
                  - |
                    # Made aside and then renamed, so that an interrupted first start is done again.
                    if [ ! -d "$PGDATA" ]; then
                      rm -rf /data/new
                      initdb -D /data/new --username=app --pwfile=/secret/password --auth=scram-sha-256 --locale=C.UTF-8
                      echo 'CREATE DATABASE app' | postgres --single -D /data/new -c exit_on_error=on postgres
                      mv /data/new "$PGDATA"
                    fi
                    chmod 0700 "$PGDATA"
                    exec postgres -c config_file=/config/postgresql.conf

  # Gives the server the new password, logging in with the one before. The next rotation waits until this has finished.
  password:
    if: children.connection.data['PGPASSWORD.previous']
    after: [database, service]
    update: recreate
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: "{{ vars.name }}-password"}
      spec:
        ttlSecondsAfterFinished: 86400
        template:
          metadata:
            annotations: {rotation: "{{ children.connection.metadata.annotations['bylaw.dev/rotated'] }}"}
          spec:
            $merge: vars.pod
            restartPolicy: Never
            containers:
              - $merge: vars.client
                name: password
                env:
                  - name: PREVIOUS
                    valueFrom: {secretKeyRef: {name: "{{ vars.name }}-connection", key: PGPASSWORD.previous}}
                  - {name: PGCONNECT_TIMEOUT, value: "5"}
                command:
                  - sh
                  - -ec
                  - |
                    until pg_isready; do sleep 2; done
                    # An earlier attempt may have got through.
                    psql --command='' && exit
                    new="$PGPASSWORD"
                    PGPASSWORD="$PREVIOUS" psql --set=ON_ERROR_STOP=1 --set=new="$new" <<'SQL'
                    SET log_statement = none;
                    SET log_min_duration_statement = -1;
                    SET log_min_error_statement = panic;
                    ALTER ROLE app PASSWORD :'new';
                    SQL
                    # Once this Job has finished the previous password may go, so it must be sure.
                    psql --command=''

  # A Job's pod cannot change, so each new version makes a new Job, once the server runs that version.
  upgrade:
    after: [database, service, password]
    update: recreate
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: "{{ vars.name }}-upgrade"}
      spec:
        ttlSecondsAfterFinished: 86400
        template:
          spec:
            $merge: vars.pod
            restartPolicy: Never
            containers:
              - $merge: vars.client
                name: upgrade
                command:
                  - sh
                  - -ec
                  - |
                    psql --set=ON_ERROR_STOP=1 <<'SQL'
                    SELECT format('ALTER EXTENSION %I UPDATE', extname) FROM pg_extension \gexec
                    ANALYZE;
                    SQL

  backup:
    after: [database]
    template:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: "{{ vars.name }}-backup"}
      spec:
        schedule: "{{ spec.backup.schedule }}"
        concurrencyPolicy: Forbid
        jobTemplate: {spec: "{{ vars.backupJob }}"}

finalize:
  # The data claim is retained, so giving up on the last backup loses nothing.
  timeout: 30m
  children:
    lastBackup:
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: "{{ vars.name }}-last-backup"}
        spec: "{{ vars.backupJob }}"

status:
  host: "{{ vars.host }}"
  secret: "{{ vars.name }}-connection"
  lastBackup: "{{ children.backup.status.lastSuccessfulTime }}"
