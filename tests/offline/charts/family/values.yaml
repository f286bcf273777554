global: {region: north, limits: {cpu: {max: 1}}}
tags: {extras: false}
workload: Deployment
replicas: 1
unset: null
small: mine
cache: {enabled: true, memory: 64, policy: null}
