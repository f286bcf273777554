//! `bylaw test`: what passes, what fails, and how that is told.

use crate::packaging::Project;

const RULE: &str = r#"watch: {apiVersion: example.com/v1, kind: Widget}
crd:
  spec:
    size: integer | default=1 minimum=0
    ports: "[]integer | default=[80,443]"
    extra: boolean | default=false
lookups:
  settings: {apiVersion: v1, kind: ConfigMap, name: settings}
children:
  service:
    template:
      apiVersion: v1
      kind: Service
      spec: {ports: [{$for: port in spec.ports, name: "p{{ port }}", port: "{{ port }}"}]}
  extra:
    if: spec.extra
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
  copy:
    template: {apiVersion: v1, kind: ConfigMap, data: "{{ lookups.settings.data }}"}
status:
  size: "{{ spec.size }}"
"#;

fn project(cases: &[&str]) -> Project {
    Project::with(&[("rules/widget.yaml", RULE), ("rules/widget.test.yaml", &cases.join("\n---\n"))])
}

#[test]
fn each_kind_of_failure_shows_its_place_and_the_difference() {
    let (status, output, _) = project(&[
        "{name: passes, parent: {}, expect: {status: {size: 1, other: null}, absent: extra, waiting: copy}}",
        "name: another value\nparent: {}\nexpect:\n  status: {size: 2}",
        "name: another type\nparent: {}\nexpect:\n  status: {size: '1'}",
        "name: a missing field\nparent: {}\nexpect:\n  children: {service: {spec: {port: []}}}",
        "name: a longer list\nparent: {}\nexpect:\n  children: {service: {spec: {ports: [{port: 80}]}}}",
        "name: a path\nparent: {}\nexpect:\n  paths:\n    children.service..port: [80, 8443]\n    status.none: 1",
        "name: no such children\nparent: {}\nexpect:\n  children: {extra: {}, copy: {}}",
        "name: no absence\nparent: {spec: {extra: true}}\nexpect:\n  absent: [extra, copy]",
        "name: a wait\nparent: {}\nexpect:\n  waiting: []",
        "name: a condition\nparent: {}\nexpect:\n  conditions: {Ready: true, Stalld: false}",
        "name: an error\nparent: {spec: {size: -1}}\nexpect:\n  absent: [extra]",
        "name: no error\nparent: {}\nexpect:\n  error: too big",
        "name: another error\nparent: {spec: {size: -1}}\nexpect:\n  error: too big",
    ])
    .run("test");
    assert_eq!(status, 1);
    insta::assert_snapshot!("failures", output);
}

#[test]
fn a_case_that_could_never_fail_is_a_mistake() {
    let (status, output, _) = project(&[
        "name: no expectation\nparent: {}",
        "name: an empty one\nparent: {}\nexpect: {children: {}, status: {}, absent: [], error: ''}",
        "name: a misspelt key\nparent: {}\nexpect: {childs: {service: {}}}",
        "name: a misspelt id\nparent: {}\nexpect: {absent: [extar]}",
        "name: a path from nowhere\nparent: {}\nexpect: {paths: {service.spec: null, children.servce.spec: null}}",
        "name: a child with nothing\nparent: {}\nexpect:\n  children:\n    extra:",
        "name: an unknown variable\nparent: {}\nenv: {IMAGE: a}\nexpect: {absent: [extra]}",
        "name: another kind\nparent: {kind: Gadget}\nexpect: {absent: [extra]}",
        "name: an object without a name\nparent: {}\nobjects: [{apiVersion: v1, kind: Pod}]\nexpect: {absent: [extra]}",
        "- name: a list",
    ])
    .run("test");
    assert_eq!(status, 1);
    insta::assert_snapshot!("mistakes", output);
}

#[test]
fn a_snapshot_is_recorded_only_by_an_update_and_goes_with_its_case() {
    let project = project(&["{name: whole, parent: {}, expect: {snapshot: true}}"]);
    let fails_with = |part: &str| {
        let (status, output, _) = project.run("test");
        assert!(status == 1 && output.contains(part), "{output}");
    };
    fails_with("no snapshot yet");
    assert!(project.succeeds("test --update").contains("wrote rules/widget.test.snap"));
    project.succeeds("test");

    project.write("rules/widget.yaml", &RULE.replace("[80,443]", "[80,8443]"));
    fails_with("-         port: 443\n    +       - name: p8443\n");
    project.write("rules/widget.test.snap", "<<<<<<< ours\n{");
    fails_with("widget.test.snap");
    let (status, output, _) = project.run("test --update whole");
    assert!(status == 1 && output.contains("with no filter"), "{output}");
    assert_eq!(project.read("rules/widget.test.snap"), "<<<<<<< ours\n{");
    project.succeeds("test --update");
    assert!(project.read("rules/widget.test.snap").contains("p8443"));

    project.write("rules/widget.test.yaml", "{name: part, parent: {}, expect: {absent: extra}}");
    project.succeeds("test --update");
    assert!(!project.path().join("rules/widget.test.snap").exists());
}

#[test]
fn a_filter_chooses_cases_and_running_none_does_not_pass() {
    let project = project(&[
        "{name: right, parent: {}, expect: {status: {size: 1}}}",
        "{name: wrong, parent: {}, expect: {status: {size: 2}}}",
    ]);
    assert!(project.succeeds("test --rules rules/widget.yaml right").ends_with("\n1 passed\n"));
    project.refuses("test neither", 1, &["no case has `neither`"]);
    Project::with(&[("rules/widget.yaml", RULE)]).refuses("test", 1, &["has no tests", "NAME.test.yaml"]);
}
