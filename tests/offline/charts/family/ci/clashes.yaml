{global: {limits: 5, own: {a: 1}}, cache: {port: text, memory: {a: 1}, enabled: "false"}}
