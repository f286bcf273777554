//! What is wrong is said with its place, and without the values.

use serde_json::{Value as Json, json};

use super::support::{Memory, load, print, print_with, printer, render, render_with};

#[test]
fn a_syntax_error_is_found_when_the_chart_is_loaded() {
    let cases = [
        ("{{ if 1 }}", "1: unexpected EOF"),
        ("\n\n{{ end }}", "3: unexpected {{end}}"),
        ("{{ if 1 }}{{ else }}\n{{ else }}{{ end }}", "2: unexpected {{else}}"),
        ("{{ env `HOME` }}", "1: function \"env\" not defined"),
        ("{{ expandenv `$HOME` }}", "1: function \"expandenv\" not defined"),
        ("{{ $x }}", "1: undefined variable \"$x\""),
        ("{{ $x := 1 }}{{ define `a` }}{{ $x }}{{ end }}", "1: undefined variable \"$x\""),
        ("{{ break }}", "1: {{break}} outside {{range}}"),
        ("{{ }}", "1: missing value for command"),
        ("{{ (1 }}", "1: unclosed left paren"),
        ("{{ 1) }}", "1: unexpected right paren"),
        ("{{ 1 | 2 }}", "1: non executable command in pipeline"),
        ("{{ .a-b }}", "1: bad character '-'"),
        ("{{ 1x }}", "1: bad number syntax"),
        ("{{ \"a }}", "1: unterminated quoted string"),
        ("{{ \"\\q\" }}", "1: invalid escape in a quoted string"),
        ("{{/* a", "1: unclosed comment"),
        ("{{/* a */ }}", "1: comment ends before closing delimiter"),
        ("{{ 1", "1: unclosed action"),
        ("{{ define `a` }}1{{ end }}{{ define `a` }}2{{ end }}", "1: multiple definition of template \"a\""),
    ];
    for (template, expected) in cases {
        assert_eq!(printer(template).unwrap_err().to_string(), format!("c/templates/_t.tpl:{expected}"));
    }
}

#[test]
fn an_error_in_a_render_names_the_innermost_action() {
    let cases = [
        ("\n{{ .Values.a.b }}", "2: nil pointer evaluating interface {}.b"),
        ("{{ .Release.Name.x }}", "1: can't evaluate field x in type string"),
        ("{{ define `a` }}\n\n{{ fail `no` }}{{ end }}{{ include `a` . }}", "3: no"),
        ("{{ required `set a` .Values.a }}", "1: set a"),
        ("{{ lookup `v1` `Node` `` `` }}", "1: Nodes may not be read"),
        ("{{ include `absent` . }}", "1: error calling include: no template \"absent\""),
        ("{{ upper 1 }}", "1: error calling upper: wrong type for value; expected string; got int"),
        ("{{ upper }}", "1: error calling upper: wrong number of args: want 1 got 0"),
        ("{{ eq 1 1.0 }}", "1: error calling eq: incompatible types for comparison: int and float64"),
        ("{{ div 1 0 }}", "1: error calling div: division by zero"),
        ("{{ index (list) 0 }}", "1: error calling index: index out of range"),
        ("{{ semver `hunter2` }}", "1: error calling semver: Invalid Semantic Version"),
        ("{{ range `a` }}{{ end }}", "1: range can't iterate over string"),
        ("{{ .Values.a 1 }}", "1: a is not a method but has arguments"),
        ("{{ $x = 1 }}", "1: undefined variable \"$x\""),
    ];
    for (template, expected) in cases {
        let error = print(template).unwrap_err();
        assert_eq!((error.to_string(), error.is_inside_tpl), (format!("c/templates/_t.tpl:{expected}"), false));
    }
}

#[test]
fn an_error_inside_tpl_has_the_place_of_the_outermost_call() {
    let template = "{{ define `a` }}{{ tpl `{{ fail \"no\" }}` . }}{{ end }}\n\n{{ tpl .Values.text . }}";
    for (text, message) in [("\n{{ fail `no` }}", "no"), ("{{ include `a` . }}", "no"), ("{{ if", "unclosed action")] {
        let error = print_with(template, &json!({"text": text}), &mut Memory::default()).unwrap_err();
        assert_eq!((error.to_string(), error.is_inside_tpl), (format!("c/templates/_t.tpl:3: {message}"), true));
    }
}

#[test]
fn output_that_is_no_object_is_refused_and_not_repeated() {
    let cases = [
        (
            "kind: A\n---\nkind: B\na: hunter2: b",
            "2 of its output cannot be read: yaml: line 2: mapping values are not allowed in this context",
        ),
        ("a: *hunter2", "1 of its output cannot be read: yaml: line 1: unknown anchor referenced"),
        ("a: &a [*a]", "1 of its output cannot be read: yaml: line 1: an anchor's value contains itself"),
        ("a: \"hunter2", "1 of its output cannot be read: yaml: line 2: found unexpected end of stream"),
        (
            "a:\n\thunter2: b",
            "1 of its output cannot be read: yaml: line 2: found character that cannot start any token",
        ),
        ("hunter2", "1 of its output is not an object"),
        ("hunter2: a", "1 of its output has no kind"),
    ];
    for (text, expected) in cases {
        let error = render(&[("templates/a.yaml", text)], &Json::Null).unwrap_err();
        assert_eq!(error.to_string(), format!("c/templates/a.yaml: document {expected}"));
    }
}

#[test]
fn values_are_checked_by_the_schema_and_by_the_notes() {
    let (chart, schema) = (load("family"), "family/values.schema.json: the values do not meet the schema:");
    let cases = [
        (
            json!({"replicas": -12345, "token": "hunter2"}),
            format!("{schema} at '/replicas': must be at least 0; at '/token': must match the pattern '^t-'"),
        ),
        (json!({"replicas": "hunter2"}), format!("{schema} at '/replicas': want integer, but got string")),
        (json!({"replicas": 13}), "family/templates/NOTES.txt:1: not thirteen".into()),
        (json!({"cache": "hunter2"}), "family/charts/cache: the values for this subchart must be a map".into()),
        (json!([]), "the values must be a map".into()),
    ];
    for (values, expected) in cases {
        assert_eq!(render_with(&chart, &values, &mut Memory::default()).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_schema_reads_no_other_document() {
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("other.json"), "false").unwrap();
    let target = format!("file://{}/other.json", scratch.path().display());
    let schema = json!({"$schema": target, "properties": {"a": {"$ref": target}, "b": {"type": "string"}}}).to_string();
    let check = |values| render(&[("values.schema.json", &schema)], &values).is_ok();
    assert_eq!([json!({"a": 1}), json!({"b": 1})].map(check), [true, false]);
}

#[test]
fn a_chart_that_helm_would_not_install_is_refused() {
    let cases = [
        ("Chart.yaml", "{name: c}", "Chart.yaml: `version` is required, and must be a version such as 1.2.3"),
        ("Chart.yaml", "{name: ../c, version: 1}", "Chart.yaml: `name` is required, and may hold no `/`"),
        ("Chart.yaml", "{name: c, version: 1, type: library}", "c/Chart.yaml: a library chart cannot be installed"),
        (
            "Chart.yaml",
            "{name: c, version: 1, kubeVersion: <1.20}",
            "c/Chart.yaml: the chart requires kubeVersion <1.20, and this is Kubernetes v1.34.3",
        ),
        (
            "requirements.yaml",
            "dependencies: [{name: d}]",
            "c/Chart.yaml: the dependency `d` is not in charts/: run `helm dependency build`",
        ),
        ("charts/d/values.yaml", "", "c/charts/d/Chart.yaml: this file is missing"),
        ("charts/d.tgz", "text", "c/charts/d.tgz: this is no .tgz, or a damaged one"),
        ("values.yaml", "[a]", "c/values.yaml: this must be a map"),
        ("values.yaml", "a: 1\n b: 2", "c/values.yaml: yaml: line 2: mapping values are not allowed in this context"),
        ("values.schema.json", "{", "c/values.schema.json: EOF while parsing an object at line 1 column 1"),
        ("crds/a.yaml", "text", "c/crds/a.yaml: document 1 of its output is not an object"),
    ];
    for (path, text, expected) in cases {
        assert_eq!(render(&[(path, text)], &Json::Null).unwrap_err().to_string(), expected);
    }
}
