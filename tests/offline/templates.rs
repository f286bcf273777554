//! The template language: types, text, none, directives and filters.

use serde_json::json;

use crate::planning::*;

const SPEC: &str = r#"
size: 2
debug: true
name: web
ports: [80, 443]
env: {B: "2", A: "1"}
labels: {app: theirs, nested: {a: 1, list: [1, 2]}}
pods: [{name: a, up: true, labels: {app.kubernetes.io/name: x}}, {name: b, up: false}]
"#;

/// Each template gives the YAML beside it.
#[track_caller]
fn assert_trees(cases: &[(&str, &str)]) {
    for (template, expected) in cases {
        assert_eq!(render(template, &parse(SPEC)), Ok(parse(expected)), "{template}");
    }
}

#[track_caller]
fn assert_strings(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, expected)| assert_trees(&[(&json!(text).to_string(), expected)]));
}

#[track_caller]
fn assert_expressions(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(expression, expected)| assert_strings(&[(&format!("{{{{ {expression} }}}}"), expected)]));
}

#[track_caller]
fn assert_errors(cases: &[(&str, &str)]) {
    for (template, part) in cases {
        assert_says(&render(template, &parse(SPEC)).expect_err(template), &[part, "widget.yaml:"]);
    }
}

#[test]
fn a_lone_expression_keeps_its_type_and_any_other_string_is_text() {
    assert_strings(&[
        ("{{ spec.size }}", "2"),
        ("{{spec.debug}}", "true"),
        ("{{ spec.ports }}", "[80, 443]"),
        ("{{ spec.size / 4 }}", "0.5"),
        ("{{ {'a': {'b': 1}} }}", "{a: {b: 1}}"),
        (" {{ spec.size }}", "' 2'"),
        ("{{ spec.size }}{{ spec.size }}", "'22'"),
        ("{{ spec.size }}\n", r#""2\n""#),
        ("is {{ spec.ports }}", "'is [80,443]'"),
    ]);
}

#[test]
fn text_keeps_its_last_newline_and_a_block_tag_leaves_no_line() {
    assert_strings(&[
        (
            "a\n  {% for p in spec.ports %}\n  listen {{ p }}\n  {% endfor %}\nb\n",
            r#""a\n  listen 80\n  listen 443\nb\n""#,
        ),
        ("{% raw %}{{ $labels.x }}{% endraw %}", "'{{ $labels.x }}'"),
        ("echo ${#name}", "'echo ${#name}'"),
    ]);
}

#[test]
fn text_may_use_branches_macros_namespaces_and_recursive_loops() {
    assert_strings(&[
        ("{% if spec.size > 2 %}a{% elif 1 < spec.size < 3 and not spec.no %}b{% else %}c{% endif %}", "b"),
        ("{% macro m(a, b='!') %}{{ a ~ b }}{{ caller() }}{% endmacro %}{% call m(1 + 1) %}.{% endcall %}", "'2!.'"),
        (
            "{% set n = namespace(l=[]) %}{% for p in spec.ports %}{% set n.l = n.l + [p] %}{% endfor %}{{ n.l }}",
            "'[80,443]'",
        ),
        ("{% for x in [1, [2, 3]] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}", "'123'"),
        (
            "{% for p in range(9) if p is odd %}{{ loop.cycle('a', 'b') }}{% if p == 5 %}{% break %}{% endif %}{% endfor %}",
            "aba",
        ),
        ("{% filter upper %}{{ '%s-%s' | format(*spec.ports) }}x{% endfilter %}", "80-443X"),
    ]);
}

#[test]
fn operators_work_as_in_jinja() {
    assert_expressions(&[
        ("'-' * 3", "'---'"),
        ("12 / 4 * 2 ** 2", "12.0"),
        ("[0] * 2 + spec.ports[1:]", "[0, 0, 443]"),
        ("[80 in spec.ports, 'A' in spec.env, 'x' not in spec.name]", "[true, true, true]"),
        ("dict(spec.env, C=3)", "{A: '1', B: '2', C: 3}"),
    ]);
}

#[test]
fn booleans_print_in_lower_case() {
    assert_strings(&[("is {{ spec.debug }}", "is true"), ("{{ 'a' ~ true ~ false }}", "atruefalse")]);
    assert_expressions(&[
        ("[spec.debug, false] | join(',')", "'true,false'"),
        ("spec.debug | string", "'true'"),
        ("'%s' | format(spec.debug)", "'true'"),
        ("[true] | map('string') | list", "['true']"),
        ("[true] | map('trim') | list", "['true']"),
    ]);
}

#[test]
fn none_leaves_out_its_key_or_item_and_a_written_null_stays() {
    assert_trees(&[
        (r#"{a: "{{ spec.no }}", b: "{{ spec.no.deeper[0] }}", c: "{{ spec.env.Z }}", d: "{{ none }}"}"#, "{}"),
        (r#"[1, "{{ spec.no }}", 2]"#, "[1, 2]"),
        (r#"{"{{ spec.no }}": 1}"#, "{}"),
        ("{a: null, b: {}, c: []}", "{a: null, b: {}, c: []}"),
    ]);
}

#[test]
fn none_is_empty_to_loops_and_is_replaced_by_default() {
    assert_trees(&[
        ("[{$for: x in spec.no, a: 1}, {$for: x in none, a: 1}]", "[]"),
        ("{$merge: spec.no, a: 1}", "{a: 1}"),
    ]);
    assert_strings(&[("{% for x in spec.no %}x{% endfor %}{% for x in none %}x{% endfor %}.", "'.'")]);
    assert_expressions(&[
        ("spec.no | items | list", "[]"),
        ("[spec.no | default(1), none | default(2), 0 | default(3), '' | default(4, true)]", "[1, 2, 0, 4]"),
        ("[spec.no is none, spec.no == none, none is defined, spec.no != 0]", "[true, true, false, true]"),
        ("[spec.no | length, spec.no | join(',')]", "[0, '']"),
        ("[spec.no | upper, spec.no | b64encode, spec.no | int, spec.no | dns_name, spec.no | first]", "[]"),
        ("[spec.no | escape, spec.no | e, spec.no | safe, spec.no[:3], spec.no.more[1:]]", "[]"),
        (
            "[spec.no[:7] | default('latest'), spec.name[:2], spec.ports[::-1], spec.ports[2:]]",
            "[latest, we, [443, 80], []]",
        ),
    ]);
}

#[test]
fn none_is_an_error_in_text() {
    assert_errors(&[(r#""a{{ spec.no }}""#, "is none"), (r#""{{ 'a' ~ none }}""#, "is none")]);
}

#[test]
fn if_keeps_or_drops_its_map() {
    assert_trees(&[
        ("[{$if: spec.debug, a: 1}, {$if: spec.no, b: 2}, {$if: spec.size > 2, c: 3}]", "[{a: 1}]"),
        (r#"{a: {$if: false, b: "x{{ spec.no }}"}, c: {$if: "{{ spec.debug }}"}}"#, "{c: {}}"),
    ]);
}

#[test]
fn for_repeats_its_item_in_key_order_and_comes_before_if_and_merge() {
    assert_trees(&[
        (r#"[0, {$for: "k, v in spec.env | items", "{{ k }}": "{{ v }}"}, 9]"#, "[0, {A: '1'}, {B: '2'}, 9]"),
        ("[{$merge: pod.name, $if: pod.up, $for: pod in spec.pods}]", "[a]"),
        (r#"[{$for: p in spec.ports, $merge: "[p, p + 1]"}]"#, "[80, 81, 443, 444]"),
    ]);
}

#[test]
fn merge_alone_is_its_value_and_beside_keys_goes_under_them() {
    assert_trees(&[
        ("{$merge: spec.size}", "2"),
        ("[1, {$merge: spec.ports}, {$merge: spec.no}]", "[1, 80, 443]"),
        ("{$merge: spec.labels, app: ours, nested: {b: 2, list: [3]}}", "{app: ours, nested: {a: 1, b: 2, list: [3]}}"),
    ]);
}

#[test]
fn a_misused_directive_or_key_is_an_error_with_its_place() {
    assert_errors(&[
        ("{$for: p in spec.ports, a: 1}", "repeats a list item"),
        ("[{$for: spec.ports, a: 1}]", "must name its variable"),
        ("[{$for: c in spec.name, a: 1}]", "not a string"),
        (r#"[{$for: "k, v in spec.env", a: 1}]"#, "add `| items`"),
        ("{$merge: spec.ports, a: 1}", "needs a map"),
        ("{$ref: a}", "unknown directive"),
        (r#"{web: 1, "{{ spec.name }}": 2}"#, "renders the same"),
    ]);
    assert_trees(&[(r#"{"{{ '$ref' }}": a}"#, "{$ref: a}")]);
}

#[test]
fn each_of_our_filters_gives_what_it_promises() {
    assert_expressions(&[
        ("spec | jsonpath('$.pods[?@.up == true].name')", "[a]"),
        ("spec | jsonpath('{.pods[*].name}')", "[a, b]"),
        (r"spec.pods[0] | jsonpath('.labels.app\\.kubernetes\\.io/name')", "[x]"),
        ("spec | jsonpath('$.ports[1,0]') + spec.no | jsonpath('$.a')", "[443, 80]"),
        ("'é' | b64encode", "w6k="),
        ("'w6k=' | b64decode", "é"),
        ("'abc' | sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("spec.env | to_json", r#"'{"A":"1","B":"2"}'"#),
        (r#"'{"a": [1, null]}' | from_json"#, "{a: [1, null]}"),
        ("{'a': 'no', 'b': ['0755', 1]} | to_yaml | from_yaml", "{a: 'no', b: ['0755', 1]}"),
        ("'mode: 0744' | from_yaml", "{mode: 484}"),
        ("spec.labels | merge(spec.no, {'nested': {'list': []}})", "{app: theirs, nested: {a: 1, list: []}}"),
        ("spec.size | required('set a size')", "2"),
        ("'a b&c' | urlencode", "a%20b%26c"),
        ("'web-1' | dns_name", "web-1"),
        ("('x' * 99) | dns_name(length=20) | length", "20"),
        ("'A.b' | dns_name != 'a_B' | dns_name", "true"),
        ("spec.no is ready", "false"),
    ]);
}

#[test]
fn a_filter_that_fails_says_why_and_repeats_no_value() {
    for (expression, cause) in [
        ("spec.no | required('set a size')", "set a size"),
        ("'hunter2!' | b64decode", "not base64"),
        ("'hunter2!' | from_json", "not JSON"),
        ("'[hunter2!' | from_yaml", "not YAML"),
        ("'hunter2!' | merge({})", "takes maps"),
        ("'hunter2!' | dns_name(3)", "from 8 to 253"),
    ] {
        let error = render(&format!("\"{{{{ {expression} }}}}\""), &json!({})).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn minijinjas_own_filters_are_there() {
    assert_expressions(&[
        ("spec.pods | selectattr('up') | map(attribute='name') | list", "[a]"),
        ("spec.pods | groupby('up') | map(attribute='grouper') | list", "[false, true]"),
        ("[3, 1, 3] | unique | sort(reverse=true) | zip(spec.ports) | list", "[[3, 80], [1, 443]]"),
        ("'a,b' | split(',') | reverse | chain(['c']) | batch(2) | list", "[[b, a], [c]]"),
        (r"'a\nb' | indent(2) | replace('b', 'c') | title", r#""A\n  C""#),
    ]);
}

#[test]
fn a_filter_on_text_reads_booleans_and_lists_as_text_does() {
    assert_expressions(&[
        ("spec.debug | escape", "'true'"),
        ("[spec.debug] | trim", "'[true]'"),
        ("{'a': spec.debug, 'b': spec.no, 'c': 'x y'} | urlencode", "'a=true&c=x%20y'"),
        ("'%s %03d' | format([spec.debug], spec.size)", "'[true] 002'"),
        ("'%s' | format({'a': true})", r#"'{"a":true}'"#),
        ("'%(a)s' | format({'a': true, 'b': none})", "'true'"),
    ]);
    assert!(render(r#""{{ '%(a)s' | format({'a': none}) }}""#, &json!({})).is_err());
}
