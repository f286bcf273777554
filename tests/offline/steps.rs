//! `bylaw test` with `steps`: what carries from step to step, and how a wrong step is told.

use crate::packaging::Project;

const RULE: &str = r#"watch: {apiVersion: example.com/v1, kind: Widget}
crd:
  spec:
    size: integer | default=1 minimum=0
    note: string
    shards: "[]string | default=[\"b\",\"a\"]"
health:
  cloud.example: {ready: self | condition('Ready')}
lookups:
  settings: {apiVersion: v1, kind: ConfigMap, name: settings, optional: true}
children:
  disk:
    template: {apiVersion: cloud.example/v1, kind: Disk, spec: {size: "{{ spec.size }}", note: "{{ spec.note }}"}}
  shards:
    for: shard in spec.shards
    after: [disk]
    template: {apiVersion: cloud.example/v1, kind: Shard, metadata: {name: "{{ shard }}"}}
status:
  disk: "{{ children.disk.spec }}"
  generation: "{{ children.disk.metadata.generation }}"
  ids: "{{ children.shards | map(attribute='status.id', default='-') | join }}"
  colour: "{{ lookups.settings.data.colour }}"
"#;

/// A step after which the shards exist.
const READY: &str = "{statuses: {disk: {conditions: [{type: Ready, status: True}]}}, expect: {waiting: []}}";

fn case(name: &str, steps: &[&str]) -> String {
    format!("name: {name}\nparent: {{}}\nsteps:\n{}", steps.iter().map(|it| format!("  - {it}\n")).collect::<String>())
}

fn project(cases: &[String]) -> Project {
    Project::with(&[("rules/widget.yaml", RULE), ("rules/widget.test.yaml", &cases.join("---\n"))])
}

#[test]
fn objects_statuses_and_the_record_carry_from_step_to_step() {
    let (status, output, _) = project(&[
        case("statuses are merged, in the order of the for", &[
            READY,
            "{statuses: {shards: [{id: x}, null]}, expect: {status: {ids: x-}}}",
            "{statuses: {shards: {other: 1}}, expect: {status: {ids: x-, generation: 1}}}",
            "{parent: {spec: {shards: [a, b]}}, expect: {status: {ids: -x}, deleted: []}}",
            "{statuses: {shards: [{id: '{{ metadata.name }}'}, {id: null}]}, expect: {status: {ids: a-}}}",
        ]),
        case("a change makes a status stale, and a field that is dropped goes", &[
            READY,
            "{statuses: {shards: {conditions: [{type: Ready, status: true}]}}, expect: {conditions: {Ready: true}}}",
            "{parent: {spec: {note: hi}}, expect: {status: {disk: {note: hi}, generation: 2}, conditions: {Ready: false}}}",
            "{parent: {spec: {note: null}}, expect: {status: {disk: {note: null}, generation: 3}}}",
            "{statuses: {disk: {conditions: [{type: Ready, status: true}]}}, expect: {conditions: {Ready: true}}}",
        ]),
        case("an invalid change is refused", &[
            "{parent: {spec: {size: -1}}, expect: {error: spec.size}}",
            "{expect: {children: {disk: {metadata: {ownerReferences: null}, spec: {size: 1}}}}}",
        ]),
        case("a looked-up object comes and changes", &[
            "{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}], expect: {status: {colour: red}}}",
            "{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: null}}], expect: {status: {colour: null}}}",
        ]),
        case("children are pruned, and collected with their parent", &[
            READY,
            "{parent: {spec: {shards: [a]}}, expect: {deleted: [shards/b]}}",
            "{expect: {deleted: [], gone: false}}",
            "{deleting: true, expect: {deleted: [disk, shards/a], gone: true}}",
        ]),
    ])
    .run("test");
    assert!(status == 0 && output.ends_with("5 passed\n"), "{output}");
}

#[test]
fn a_step_that_cannot_be_taken_or_does_not_hold_shows_its_place() {
    let (status, output, _) = project(&[
        case("too early", &["{statuses: {shards: {id: x}}, expect: {waiting: []}}"]),
        case("too few", &[READY, "{statuses: {shards: [{id: x}]}, expect: {waiting: []}}"]),
        case("a bad template", &["{statuses: {disk: {id: 'a{{ spec.no }}'}}, expect: {waiting: []}}"]),
        case("an invalid change", &["{parent: {spec: {size: -1}}, expect: {waiting: []}}"]),
        case("other deletions", &[READY, "{parent: {spec: {shards: [a]}}, expect: {deleted: [disk], gone: true}}"]),
        case("too late", &["{deleting: true, expect: {gone: true}}", "{parent: {spec: {}}, expect: {gone: true}}"]),
        case("no step", &[]),
        case(
            "slips",
            &[
                "{status: {disk: {}}, expect: {waiting: []}}",
                "{statuses: {dsk: {}, disk: [{}], shards: {id: '{{ sepc.id }}'}}, expect: {deleted: [shard/a]}}",
                "{parent: {metadata: {name: other}}}",
            ],
        ),
        case("assumed", &[READY]) + "assumeReady: true\n",
    ])
    .run("test");
    assert_eq!(status, 1);
    insta::assert_snapshot!("failures", output);
}

#[test]
fn each_step_has_a_snapshot_of_its_own() {
    let whole = "{expect: {snapshot: true}}";
    let project = project(&[case("a", &[whole, READY, whole])]);
    project.succeeds("test --update");
    project.succeeds("test");
    let names = || {
        Vec::from_iter(
            project.read("rules/widget.test.snap").lines().filter(|it| it.starts_with('a')).map(String::from),
        )
    };
    assert_eq!(names(), ["a (step 1):", "a (step 3):"]);
    project.write("rules/widget.test.yaml", &case("a", &[whole]));
    project.succeeds("test --update");
    assert_eq!(names(), ["a (step 1):"]);
}
