//! `bylaw check`: the message for each mistake that authors make. Review changes with `cargo insta review`.

use crate::packaging::Project;
use serde_json::{Value, json};

const RULE: &str = r#"watch:
  apiVersion: example.com/v1
  kind: Widget
crd:
  spec:
    size: integer | default=1
    image: string | required=true
vars:
  labels: {app: "{{ metadata.name }}"}
lookups:
  pods: {apiVersion: v1, kind: Pod, selector: {app: web}}
  login: {apiVersion: v1, kind: Secret, name: login}
children:
  config:
    template: {apiVersion: v1, kind: ConfigMap}
  web:
    after: [config]
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: "{{ spec.size }}"
        selector: {matchLabels: "{{ vars.labels }}"}
        template:
          metadata: {labels: "{{ vars.labels }}"}
          spec:
            containers:
              - name: web
                image: "{{ spec.image }}"
                env:
                  - {name: MODE, value: fast}
status:
  count: "{{ lookups.pods | length }}"
"#;

/// Each mistake, as the text of the rule and what is written for it.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("a misspelt top-level key", "children:", "childern:"),
    ("a key in the wrong case", "  apiVersion: example.com/v1", "  apiversion: example.com/v1"),
    ("a missing key", "  kind: Widget\n", ""),
    ("an object outside its template", "    template: {apiVersion: v1, kind: ConfigMap}", "    kind: ConfigMap"),
    ("a key written twice", "      kind: Deployment\n", "      kind: Deployment\n      kind: Deployment\n"),
    ("an unquoted template", r#""{{ spec.size }}""#, "{{ spec.size }}"),
    ("a tab", "  kind: Widget", "\tkind: Widget"),
    ("a Jinja block between lines", "        replicas:", "        {% if spec.size %}\n        replicas:"),
    ("a Go template", "{{ spec.image }}", "{{ .Values.image }}"),
    ("a kro expression", r#""{{ spec.image }}""#, "${schema.spec.image}"),
    ("curly quotes", r#""{{ spec.image }}""#, "“{{ spec.image }}”"),
    ("an unclosed expression", "{{ spec.image }}", "{{ spec.image }"),
    ("operators from C", "    after: [config]", "    if: spec.size > 0 && spec.image"),
    ("an unknown filter", "| length", "| lenght"),
    ("a filter from Helm", "{{ spec.image }}", "{{ spec.image | quote }}"),
    ("an unknown test", "    after: [config]", "    if: children.config is redy"),
    ("a misspelt field of the spec", "{{ spec.size }}", "{{ spec.szie }}"),
    ("a field without its root", "{{ spec.image }}", "{{ image }}"),
    ("an unknown var", "matchLabels: \"{{ vars.labels", "matchLabels: \"{{ vars.label"),
    ("an undeclared variable", "{{ spec.image }}", "{{ env.IMAGE }}"),
    ("a field of a list", "lookups.pods | length", "lookups.pods.metadata.name"),
    ("a misspelt field of a live child", "lookups.pods | length", "children.web.status.readyReplica"),
    ("a broken JSONPath", "| length", "| jsonpath('$[*.name')"),
    ("an unknown id", "after: [config]", "after: [confg]"),
    ("a cycle", "  config:\n", "  config:\n    after: [web]\n"),
    ("an unknown directive", "{name: MODE,", "{$iff: spec.size, name: MODE,"),
    ("a loop without a variable", "    after: [config]", "    for: lookups.pods"),
    ("an unknown policy", "    after: [config]", "    update: replace"),
    ("an unknown type", "size: integer", "size: int"),
    ("an unknown marker", "default=1", "min=1"),
    ("a default of another type", "default=1", "default=many"),
    ("a marker of another type", "required=true", "minimum=1"),
    ("a marker without a value", "required=true", "required"),
    ("broken CEL", "crd:\n", "crd:\n  validations: [{rule: self.size >}]\n"),
    ("CEL on an unknown field", "crd:\n", "crd:\n  validations: [{rule: self.szie > 0}]\n"),
    ("a column of an unknown field", "crd:\n", "crd:\n  columns: {Size: .spec.sise}\n"),
    ("a group without a dot", "example.com/v1", "widgets/v1"),
    ("a removed API version", "apps/v1", "extensions/v1beta1"),
    ("a misspelt built-in kind", "kind: Deployment", "kind: Deploymnet"),
    ("a templated kind", "kind: Deployment", "kind: \"{{ spec.image }}\""),
    ("a misspelt field of a built-in kind", "replicas:", "replica:"),
    ("a field that may be newer", "replicas:", "warpFactor:"),
    ("text for a number", "\"{{ spec.size }}\"", "\"{{ spec.size }} \""),
    ("a map for a list", "- {name: MODE, value: fast}", "MODE: fast"),
    (
        "a list key twice",
        "- {name: MODE, value: fast}",
        "- {name: MODE, value: a}\n                  - {name: MODE, value: b}",
    ),
    (
        "a number in quotes",
        "        replicas:",
        "        strategy: {rollingUpdate: {maxSurge: '1'}}\n        replicas:",
    ),
    ("a Markdown fence", "watch:", "```yaml\nwatch:"),
    ("a no-break space after a colon", "kind: Deployment", "kind:\u{a0}Deployment"),
    ("a no-break space after a value", "name: web\n", "name: web\u{a0}\n"),
    ("a Secret in the status", "lookups.pods | length", "lookups.login.data.password"),
    ("a Secret in a name", "kind: ConfigMap}", "kind: ConfigMap, metadata: {name: '{{ lookups.login.data.user }}'}}"),
    ("a lookup of nothing", ", name: login}", "}"),
    ("a cluster-scoped child", "kind: ConfigMap", "kind: Namespace"),
    ("a status field of the engine", "  count:", "  conditions:"),
    ("an unknown library", "vars:\n", "use: [common]\nvars:\n"),
    ("a duration without a unit", "vars:\n", "finalize: {timeout: 30}\nvars:\n"),
    ("a later format", "vars:\n", "format: 2\nvars:\n"),
    ("a condition of the engine, under a quoted `crd`", "crd:\n", "conditions: {Ready: {when: true}}\n\"crd\":\n"),
    ("a version without a letter", "example.com/v1", "example.com/1"),
    ("a plural that starts with a digit", "crd:\n", "crd:\n  plural: 1ts\n"),
    (
        "an unknown type in OpenAPI",
        "  spec:\n    size: integer | default=1\n    image: string | required=true",
        "  openAPI:\n    properties: {size: {type: integer}, image: {type: strng}}",
    ),
];

fn project(right: &str, wrong: &str) -> Project {
    assert!(RULE.contains(right), "the rule has no {right:?}");
    Project::with(&[("rules/widget.yaml", &RULE.replacen(right, wrong, 1))])
}

#[test]
fn each_mistake_has_a_message_with_its_place_and_its_cure() {
    assert_eq!(project("", "").run("check --strict"), (0, String::new(), String::new()));
    let reports = MISTAKES.iter().map(|(name, right, wrong)| {
        let (status, _, message) = project(right, wrong).run("check --strict");
        assert_eq!(status, 1, "{name} went unnoticed");
        assert!(message.contains("--> rules/widget.yaml:") && message.contains("= help: "), "{name}:\n{message}");
        format!("## {name}\n\n{message}\n")
    });
    insta::assert_snapshot!("mistakes", reports.collect::<String>());
}

#[test]
fn one_run_reports_every_mistake_of_every_file_as_json() {
    let project = project("{{ spec.size }}", "{{ spec.szie | lenght }}");
    project.write("rules/other.yaml", "watch: {apiVersion: v1, kind: ConfigMap}\nvar: {}\n");
    let (status, output, errors) = project.run("check -o json");
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((status, errors.as_str(), &report["errors"]), (1, "", &json!(3)));
    assert_eq!(
        report["diagnostics"][0],
        json!({
            "severity": "error", "message": "unknown key `var` in a rule", "help": "did you mean `vars`?",
            "file": "rules/other.yaml", "line": 2, "column": 1, "endLine": 2, "endColumn": 4,
        })
    );
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let project = project("replicas:", "warpFactor:");
    project.refuses("check", 0, &["warning: ", "Found 1 warning."]);
    project.refuses("check --strict", 1, &["warning: "]);
}

#[test]
fn a_folder_without_rules_does_not_pass() {
    Project::with(&[("rules/notes.txt", "")]).refuses("check", 1, &["there is no rule here", "bylaw new"]);
    Project::with(&[]).refuses("check", 1, &["cannot be read", "--rules"]);
}
