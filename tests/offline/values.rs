//! Values mean in a child what they meant in the parent or the rule.

use std::fs;
use std::process::Command;

use bylaw::object::is_label_value;
use bylaw::plan::Preview;
use serde_json::{Value, json};

use crate::planning::*;

const COPY: &str = r#"
children:
  a:
    template: {apiVersion: test.example/v1, kind: Thing, spec: "{{ spec }}"}
"#;
const SCHEMA: &str = "crd:\n  spec: {size: integer, key: string, tls: {secret: string}}\n";

/// What `bylaw render` prints for this spec.
fn printed(spec: &Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rule.yaml"), format!("{WATCH}{COPY}")).unwrap();
    fs::write(folder.path().join("parent.yaml"), widget(spec.clone()).to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_bylaw"));
    let output = command.args(["render", "--rules", "rule.yaml", "parent.yaml"]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn strings_that_look_like_something_else_stay_strings_and_are_printed_in_quotes() {
    let words = ["no", "on", "y", "Off", "1e3", "0755", "0o17", "0x1F", "72225e2", "1_000", "null", "~", ".inf"];
    let spec = json!({"words": words});
    let text = printed(&spec);
    assert_eq!(parse(&text)["spec"], spec);
    for word in words {
        assert!(text.contains(&format!("\"{word}\"")) || text.contains(&format!("'{word}'")), "{word} in:\n{text}");
    }
}

#[test]
fn large_integers_keep_their_digits() {
    let spec = json!({"small": 356136738, "large": 9007199254740993_i64, "least": i64::MIN});
    assert_says(&printed(&spec), &["356136738", "9007199254740993", "-9223372036854775808"]);
    let text = render(r#""{{ spec.small }} {{ spec.large }} {{ spec.large + 1 }} {{ spec.large | to_json }}""#, &spec);
    assert_eq!(text.unwrap(), "356136738 9007199254740993 9007199254740994 9007199254740993");
}

#[test]
fn what_looks_like_yaml_a_template_or_a_directive_stays_data() {
    let spec = json!({"text": "a\nkey: value\n---\n{{ 7*7 }}\n", "map": {"$if": false, "<<": {"$merge": "{{ 7*7 }}"}}});
    assert_eq!(parse(&printed(&spec))["spec"], spec);
    assert_eq!(render("{$merge: spec.map}", &spec).unwrap(), spec["map"]);
    let set = load(&format!("vars: {{copy: '{{{{ spec }}}}'}}{}", COPY.replace("{{ spec }}", "{{ vars.copy }}")));
    assert_eq!(plan(&set, &widget(spec.clone()), &[], Preview::AllChildren).rendered[0].manifest["spec"], spec);
}

#[test]
fn a_rule_reads_as_kubectl_would_read_it() {
    let rendered = render("{defaultMode: 0744, flag: on, <<: {merged: 1}}", &json!({}));
    assert_eq!(rendered.unwrap(), json!({"defaultMode": 484, "flag": true, "merged": 1}));
}

#[test]
fn a_number_or_boolean_becomes_text_only_where_kubernetes_wants_a_string() {
    let set = load(
        r#"
children:
  pod:
    template:
      apiVersion: v1
      kind: Pod
      metadata: {labels: {size: "{{ spec.size }}"}}
      spec:
        priority: "{{ spec.size }}"
        containers: [{name: a, args: ["{{ spec.size }}"], env: [{name: MANY, value: "{{ spec.size > 1 }}"}]}]
"#,
    );
    let pod = &plan(&set, &widget(json!({"size": 2})), &[], Preview::AllChildren).rendered[0].manifest;
    assert_eq!(pod["metadata"]["labels"]["size"], "2");
    let container = json!({"name": "a", "args": ["2"], "env": [{"name": "MANY", "value": "true"}]});
    assert_eq!(pod["spec"], json!({"priority": 2, "containers": [container]}));
}

#[test]
fn a_misspelt_field_or_filter_is_a_load_error_with_its_place_and_a_suggestion() {
    let errors = try_load(&format!("{SCHEMA}status:\n  a: '{{{{ spec.szie }}}}'\n  b: '{{{{ spec.key | uper }}}}'\n"));
    assert_says(&errors.unwrap_err(), &["widget.yaml:5:15", "`size`?", "widget.yaml:6:21", "`upper`?"]);
}

#[test]
fn a_declared_field_that_is_absent_is_none_and_a_computed_one_that_is_not_declared_fails_at_render() {
    let set = load(&format!("{SCHEMA}{}", COPY.replace("{{ spec }}", "{{ [spec.tls.secret, spec[spec.key]] }}")));
    let outcome = |key: &str| plan(&set, &widget(json!({"key": key})), &[], Preview::AllChildren);
    assert_eq!(outcome("size").rendered[0].manifest["spec"], json!([]));
    assert_says(&outcome("szie").problems[0].message, &["no field `szie`", "`size`?"]);
}

#[test]
fn an_unquoted_expression_and_a_block_between_lines_show_how_to_write_them() {
    let unquoted = try_load("vars:\n  replicas: {{ spec.size }}\n").unwrap_err();
    assert_says(&unquoted, &["widget.yaml:3:13", "replicas: {{ spec.size }}", "write \"{{ spec.size }}\""]);
    let block = try_load("vars:\n  a: 1\n  {% if spec.debug %}\n  b: 2\n  {% endif %}\n").unwrap_err();
    assert_says(&block, &["widget.yaml:4:3", "{% if spec.debug %}", "`$if: condition`"]);
}

#[test]
fn the_longest_name_gives_valid_labels_and_a_clear_error_for_a_child_that_cannot_have_it() {
    let set = load(
        "children: {a: {template: {apiVersion: v1, kind: ConfigMap}}, b: {template: {apiVersion: v1, kind: Service}}}",
    );
    let mut parent = widget(json!({}));
    parent["metadata"]["name"] = "x".repeat(253).into();
    let outcome = plan(&set, &parent, &[], Preview::AllChildren);
    let labels = outcome.rendered[0].manifest["metadata"]["labels"].as_object().unwrap();
    assert!(labels.len() == 4 && labels.values().all(|value| is_label_value(value.as_str().unwrap())), "{labels:?}");
    assert_says(&outcome.problems[0].message, &["children.b", "253 characters", "dns_name"]);
}

#[test]
fn a_hash_that_would_overflow_a_float_is_text_as_it_is_to_kubectl() {
    let read = parse("a: &hash 4345521e70094708 # a comment\nb: [*hash, -1e999, 1e3]\n1e999: c");
    assert_eq!(read, json!({"a": "4345521e70094708", "b": ["4345521e70094708", "-1e999", 1000], "1e999": "c"}));
    assert_says(&try_load("vars: {a: .inf}").unwrap_err(), &["must be finite", "quotes"]);
}

#[test]
fn a_quoted_choice_of_an_enum_may_hold_a_comma() {
    let set = load(r#"crd: {spec: {order: 'string | enum=["a,b", c] default="a,b"'}}"#);
    let schema = set.rules[0].crd.as_ref().unwrap().schema();
    assert_eq!(schema["properties"]["spec"]["properties"]["order"]["enum"], json!(["a,b", "c"]));
}
