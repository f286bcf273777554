names: [one, skipped]
ports: [{name: http}, {name: admin, number: 9007199254740993}]
env: {B: "a b/é", A: "no"}
data: {z: [1, 2.5, {k: []}], a: "on", text: "two\nlines\n", html: "<'&\">", empty: {}, "0755": " x"}
