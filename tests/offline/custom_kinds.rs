//! `bylaw check --crds`: where it finds CRDs, and what it checks besides the literal fields of a child.

use serde_json::Value;

use crate::packaging::Project;

const OWN: &str = "watch: {apiVersion: example.com/v1, kind: Widget}\ncrd: {spec: {size: integer}}\n";
const GOOSE: &str = "apiVersion: farm.example/v1, kind: Goose";

fn crd(kind: &str, plural: &str, scope: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {plural}.farm.example}}\n\
         spec:\n  group: farm.example\n  names: {{kind: {kind}, plural: {plural}}}\n  scope: {scope}\n  versions:\n\
         \x20 - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{\
         spec: {{type: object, properties: {{name: {{type: string}}, nest: {{type: object}}}}}}, \
         status: {{type: object, properties: {{eggCount: {{type: integer}}}}}}}}}}}}}}\n"
    )
}

/// Each diagnostic as `severity: message; help`.
fn said(project: &Project, flags: &str) -> String {
    let report: Value = serde_json::from_str(&project.run(&format!("check -o json {flags}")).1).unwrap();
    let text = |it: &Value| ["severity", "message", "help"].map(|key| it[key].as_str().unwrap_or_default()).join(": ");
    Vec::from_iter(report["diagnostics"].as_array().unwrap().iter().map(text)).join("\n")
}

#[test]
fn reads_plurals_and_scopes_are_checked_against_the_crds() {
    let crds = [crd("Goose", "geese", "Namespaced"), crd("Barn", "barns", "Cluster")].join("---\n");
    let goose = |spec: &str, rest: &str| {
        format!("{OWN}children: {{a: {{plural: geese, template: {{{GOOSE}, spec: {spec}}}}}}}\n{rest}")
    };
    let barn = |keys: &str| format!("{OWN}lookups: {{a: {{{keys} apiVersion: farm.example/v1, kind: Barn, name: a}}}}");
    for (rule, wanted) in [
        (
            goose(
                "{name: 'a{{ spec.size }}'}",
                "status: {n: '{{ children.a.status.eggCount }}{{ children.a.metadata.uid }}'}",
            ),
            "",
        ),
        (
            goose("{}", "status: {n: '{{ children.a.status.eggcount }}'}"),
            "error: `children.a.status` has no field `eggcount`",
        ),
        (
            goose("{}", "status: {n: '{{ children.a.status.weight }}'}"),
            "warning: `children.a.status` has no field `weight`",
        ),
        (
            goose("{name: '{{ spec.size }}'}", ""),
            "warning: `spec.name` of a Goose is a string, and `spec.size` is an integer",
        ),
        (goose("{name: '{{ spec.size | string }}'}", ""), ""),
        (goose("'{{ vars.spec }}'", "vars: {spec: {nam: a}}"), "error: `spec` of a Goose has no field `nam`"),
        (
            format!("{OWN}patches: {{a: {{template: {{{GOOSE}}}}}}}"),
            "warning: the operator would get its permissions on `gooses`",
        ),
        (
            format!("name: a\nwatch: {{{GOOSE}, plural: geese}}\nvars: {{a: '{{{{ spec.nme }}}}'}}"),
            "error: `spec` has no field `nme`",
        ),
        (goose("{nest: {eggs: 1}}", ""), "warning: `spec.nest` of a Goose has no field `eggs`"),
        (barn(""), "error: a Barn is cluster-scoped"),
        (barn("crossNamespace: true,"), ""),
        (
            barn("crossNamespace: true, scope: Namespaced,"),
            "error: the CRD of Barn has another scope: say `scope: Cluster`",
        ),
        (format!("{OWN}children: {{a: {{template: {{apiVersion: other.example/v1, kind: Thing, any: 1}}}}}}"), ""),
    ] {
        let project = Project::with(&[("rules/a.yaml", &rule), ("crds.yaml", &crds)]);
        let found = said(&project, "--crds crds.yaml");
        assert!(found.starts_with(wanted) && found.lines().count() == wanted.lines().count(), "{rule}\n{found}");
        assert_eq!(said(&project, ""), "", "{rule}");
    }
}

#[test]
fn crds_are_found_in_folders_lists_and_among_other_documents() {
    let rule = format!("{OWN}children: {{a: {{plural: geese, template: {{{GOOSE}, spec: {{nam: a}}}}}}}}");
    let goose = crd("Goose", "geese", "Namespaced");
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": crate::packaging::documents(&goose)});
    let project = Project::with(&[
        ("rules/a.yaml", &rule),
        ("tree/kustomization.yaml", "resources: [bases]"),
        ("tree/README.md", "{{"),
        (
            "tree/bases/all.yml",
            &format!("\u{feff}{{apiVersion: v1, kind: Namespace}}\n---\n{goose}").replace('\n', "\r\n"),
        ),
        ("list.json", &list.to_string()),
        ("old.yaml", &goose.replace("k8s.io/v1", "k8s.io/v1beta1")),
        ("broken.yaml", "a: [\n"),
    ]);
    for flags in ["--crds tree", "--crds list.json", "--crds old.yaml --crds list.json"] {
        project.refuses(&format!("check {flags}"), 1, &["did you mean `name`?"]);
    }
    project.refuses("check --strict --crds old.yaml", 1, &["this CRD is skipped"]);
    project.refuses("check --crds rules", 1, &["there is no CustomResourceDefinition here"]);
    project.refuses("check --crds absent", 1, &["cannot be read", "absent"]);
    project.refuses("check --crds broken.yaml", 1, &["invalid YAML", "broken.yaml"]);
}

#[test]
fn a_child_of_another_rules_kind_needs_no_flag_and_gets_warnings() {
    let maker = "watch: {apiVersion: example.com/v1, kind: Shop}\ncrd: {}\n\
                 children: {a: {template: {apiVersion: example.com/v1, kind: Widget, spec: {sise: 1}}}}";
    let project = Project::with(&[("rules/a.yaml", OWN), ("rules/b.yaml", maker)]);
    assert_eq!(said(&project, ""), "warning: `spec` of a Widget has no field `sise`: did you mean `size`?");
}

#[test]
fn a_kind_without_a_crd_is_named_as_unchecked() {
    let rule = format!("{OWN}children: {{a: {{template: {{apiVersion: other.example/v1, kind: Thing}}}}}}");
    let project = Project::with(&[("rules/a.yaml", &rule), ("crds.yaml", &crd("Goose", "geese", "Namespaced"))]);
    let (status, _, said) = project.run("check --strict --crds crds.yaml");
    assert_eq!((status, said.trim()), (0, "note: not checked, since no CRD was given: Thing.other.example"));
}
