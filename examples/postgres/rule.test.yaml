name: the upgrade and the backups wait for the server
parent: orders.yaml
expect:
  waiting: [upgrade, backup]
  conditions: {Ready: false}
  status: {host: orders.default.svc, secret: orders-connection}
---
name: a password that is stored already is kept
parent: orders.yaml
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: orders-connection}, stringData: {PGPASSWORD: stored}}
expect:
  children:
    connection:
      stringData: {PGPASSWORD: stored, DATABASE_URL: "postgresql://app:stored@orders.default.svc:5432/app"}
---
name: a quote in a setting is escaped
parent:
  spec: {version: "17.6", settings: {application_name: "it's"}}
expect:
  children:
    config:
      data:
        postgresql.conf: |
          listen_addresses = '*'
          unix_socket_directories = ''
          hba_file = '/config/pg_hba.conf'
          application_name = 'it''s'
---
name: the data and the password outlive the parent
parent: orders.yaml
expect:
  children:
    connection: &retained {metadata: {annotations: {bylaw.dev/delete: retain}}}
    data: *retained
    backups: *retained
  absent: [lastBackup]
---
name: a deleted parent is held for a last backup
parent: orders.yaml
deleting: true
expect:
  children:
    lastBackup: {metadata: {name: orders-last-backup}}
  conditions:
    Ready: {reason: Finalizing}
---
name: a version must be quoted, or 17.10 would be 17.1
parent:
  spec: {version: 17.10}
expect:
  error: "spec.version: must be a string"
---
name: the password rotates on schedule, and not again until the server has it
parent:
  spec: {version: "17.6", rotation: "0 3 1 * *"}
now: 2027-01-15T00:00:00Z
expect:
  absent: [password]
  wakes: 2027-02-01T03:00:00Z
steps:
  - now: 2027-02-01T03:00:00Z
    expect:
      children:
        connection: &first {stringData: {PGPASSWORD: step1step1step1step1step1step1st}}
  - now: 2027-03-01T03:00:00Z
    expect:
      children: {connection: *first}
      waiting: [connection, password, upgrade, backup]
