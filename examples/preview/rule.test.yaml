name: it sleeps through the weekend in which the clocks change, and then expires
parent: pr-42.yaml
now: 2027-03-26T12:00:00Z # a Friday
steps:
  - statuses: {namespace: {phase: Active}}
    expect:
      children: {app: {spec: {replicas: 1}}}
      status: {awake: true, expires: "2027-03-30T12:00:00Z"}
      wakes: 2027-03-26T18:00:00Z
  - now: 2027-03-26T18:00:00Z
    expect:
      children: {app: {spec: {replicas: 0}}}
      wakes: 2027-03-29T06:00:00Z
  - now: 2027-03-30T11:59:59Z
    expect: {status: {awake: true}, expired: false}
  - now: 2027-03-30T12:00:00Z
    expect: {expired: true, gone: true}
---
name: a longer ttl puts the expiry off
parent:
  metadata: {creationTimestamp: "2027-01-01T00:00:00Z"}
  spec: {image: nginx, ttl: 2w}
now: 2027-01-10T00:00:00Z
expect:
  expired: false
  status: {expires: "2027-01-15T00:00:00Z"}
---
name: a wrong zone is an error of that parent
parent:
  spec: {image: nginx, hours: {zone: Berlin}}
expect:
  error: the zone is not one of the time zone database
