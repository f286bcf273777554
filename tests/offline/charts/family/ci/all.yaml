{workload: StatefulSet, tags: {spares: true}, spare: {probe: {enabled: true}}, global: {region: east}}
