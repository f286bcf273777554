//! `bylaw test -o`, and `--rules` given more than once.

use serde_json::{Value, json};

use crate::packaging::{Project, documents};

const RULE: &str = "watch: {apiVersion: example.com/v1, kind: Widget}
use: [words]
crd: {spec: {}}
children: {config: {template: {apiVersion: v1, kind: ConfigMap, data: {a: '{{ vars.word }}'}}}}
";
const LIBRARY: &str = "library: words\nvars: {word: one}\n";
const PASSING: &str = "name: passes\nparent: {}\nexpect: {children: {config: {data: {a: one}}}}\n";
const FAILING: &str = "name: \"<a> & \\\"b\\\" \\x01\"\nparent: {}\nexpect: {children: {config: {data: {a: two}}}}\n";

fn project(cases: &str) -> Project {
    Project::with(&[("rules/widget.yaml", RULE), ("rules/widget.test.yaml", cases), ("shared/words.yaml", LIBRARY)])
}

#[test]
fn several_roots_are_one_set_and_a_file_counts_once() {
    let project = project(PASSING);
    let rules = "--rules shared --rules rules --rules ./rules/widget.yaml";
    project.succeeds(&format!("check --strict {rules}"));
    assert!(project.succeeds(&format!("test {rules}")).ends_with("\n1 passed\n"));
    let objects = documents(&project.succeeds(&format!("manifests --image bylaw:1 {rules}")));
    let mounted = objects.iter().find(|object| object["kind"] == "ConfigMap").unwrap();
    assert_eq!(mounted["data"], json!({"widget.yaml": RULE, "words.yaml": LIBRARY}));
    project.succeeds(&format!("bundle --image bylaw:1 --package widgets --version 0.0.1 {rules}"));

    for command in ["check", "run", "dev", "test"] {
        project.refuses(&format!("{command} {rules} --rules absent"), 1, &["cannot be read", "absent"]);
    }
    project.write("other/widget.yaml", RULE);
    project.refuses(&format!("check {rules} --rules other"), 1, &["the name `widget` belongs to the rule at"]);
}

#[test]
fn json_has_each_case_with_its_failures() {
    let (status, output, _) =
        project(&format!("{PASSING}---\n{FAILING}")).run("test --rules rules --rules shared -o json");
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(json!([status, report["passed"], report["failed"], report["mistakes"]]), json!([1, 1, 1, 0]));
    let cases = &report["files"][0]["cases"];
    assert_eq!(cases[0], json!({"name": "passes", "passed": true, "failures": []}));
    let said = ["file", "line", "expected", "actual"].map(|key| &cases[1]["failures"][0][key]);
    assert_eq!(json!(said), json!(["rules/widget.test.yaml", 7, "two\n", "one\n"]));
}

#[test]
fn junit_escapes_what_xml_cannot_hold() {
    let project = project(&format!("{PASSING}---\n{FAILING}---\nname: unfinished\nparent: {{}}\n"));
    let (status, output, _) = project.run("test --rules rules --rules shared -o junit");
    assert_eq!(status, 1);
    for part in [
        r#"<testsuite name="rules/widget.test.yaml" tests="3" failures="1" errors="1">"#,
        r#"<testcase name="passes" classname="rules/widget.test.yaml" file="rules/widget.test.yaml"/>"#,
        "<testcase name=\"&lt;a&gt; &amp; &quot;b&quot; \u{fffd}\"",
        "--&gt; rules/widget.test.yaml:7",
        "expected:\ntwo\nactual:\none\n</failure>",
        "<error message=",
    ] {
        assert!(output.contains(part), "{part} in {output}");
    }
}

#[test]
fn a_rule_that_does_not_load_is_in_the_report() {
    let (status, output, _) = project(PASSING).run("test -o json");
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(json!([status, report["passed"], report["files"][0]["file"]]), json!([1, 0, "rules/widget.yaml"]));
    assert!(report["files"][0]["mistakes"][0]["message"].as_str().unwrap().contains("words"), "{output}");
}
