global: {region: south, own: true, limits: {cpu: {min: 0}, disk: 1}}
memory: 16
policy: lru
port: {number: 6379}
probe: {enabled: false}
exports: {sizes: {small: 1, large: 9}}
