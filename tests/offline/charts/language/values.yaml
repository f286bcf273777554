count: 3
million: 1000000
ratio: 0.25
name: web
nothing: null
off: no
items: [b, a, null, 2]
nested: &nested {inner: {x: 1}, empty: {}, none: []}
merged: {<<: *nested, empty: filled}
greeting: 'Hello, {{ .Values.name }}{{ .Values.absent }}'
scalars: [yes, Off, ~, 010, 0x1F, 1_000, 1e3, .5, 2001-02-03, "1:30", 1.0, 12345678901234567890, !!str 7]
awkward:
  - ""
  - "true"
  - "1.5"
  - "2001-02-03"
  - "12:30:45"
  - " leading"
  - "a: b"
  - "it's # here"
  - "- dash"
  - "tab\there"
  - "é and 😀"
  - "two\nlines"
  - "ends\n"
  - "keeps\n\n"
  - " indented\nblock"
  - "space \nbefore break"
  - a long plain text that goes on and on until it is well past the eightieth column, where it is folded
  - "'a long quoted text that goes on and on until it is well past the eightieth column,  where it is folded"
  - "a long text with\ta tab that goes on and on until it is well past the eightieth column,  where it is folded"
  - [[1, 2], {a: [b]}]
  - {a10: 1, a2: 2, A: 3, _x: 4, "1": 5, "two\nlines": 6}
table: {title: "a \"b\"", ports: [1, 2], owner: {name: x, more: {deep: true}}, rows: [{a: 1}, {a: 2}], "odd key": 0.5}
