//! Each limit, tried on the binary under a cap on memory, stack and processor time.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::planning::*;

/// 512 MiB of data, the 8 MiB of stack that the engine's threads have, and far more seconds than any case needs.
const CAPS: &str = r#"ulimit -d 524288; ulimit -s 8192; ulimit -t 60; ulimit -c 0; exec "$0" "$@""#;

/// Renders a Widget under the caps. The error is what a clean refusal printed; any other ending fails the test.
#[track_caller]
fn capped(body: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rule.yaml"), format!("{WATCH}{body}")).unwrap();
    fs::write(folder.path().join("parent.yaml"), widget(json!({"n": 100_000_000})).to_string()).unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", CAPS, env!("CARGO_BIN_EXE_bylaw"), "render", "--rules", "rule.yaml", "parent.yaml"]);
    let output = command.current_dir(&folder).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(()),
        Some(1) => Err(printed),
        _ => panic!("{} for {body:.300}\n{printed:.1000}", output.status),
    }
}

#[track_caller]
fn assert_refused(body: &str, limit: &str) {
    let Err(printed) = capped(body) else { panic!("it was accepted: {body:.300}") };
    assert!(printed.contains(limit), "expected {limit:?} for {body:.300}\n{printed:.1000}");
}

fn text(template: &str) -> String {
    format!("vars:\n  a: {}\n", json!(template))
}

#[track_caller]
fn assert_too_much_work(templates: &[&str]) {
    templates.iter().for_each(|template| assert_refused(&text(template), "limit on work"));
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn a_rule_file_past_its_size_is_refused() {
    assert_eq!(capped(&format!("# {}\n", "x".repeat(1_000_000))), Ok(()));
    assert_refused(&format!("# {}\n", "x".repeat(1 << 20)), "limit of 1 MiB");
}

#[test]
fn yaml_nested_too_deep_is_refused() {
    let nested = |depth| format!("vars:\n  a: {}{}\n", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(capped(&nested(60)), Ok(()));
    assert_refused(&nested(65), "limit");
    assert_refused(&nested(400_000), "limit");
}

#[test]
fn aliases_that_multiply_are_refused() {
    let laughs = numbered(40, |n| format!("  v{}: &v{0} [*v{n}, *v{n}, *v{n}]\n", n + 1));
    assert_refused(&format!("vars:\n  v0: &v0 [x]\n{laughs}"), "limit");
    assert_refused(&format!("vars:\n  a: &a '{}'\n  b: [{}]\n", "{{spec}}".repeat(20_000), "*a,".repeat(90)), "limit");
    let laughs = numbered(9, |n| format!("v{}: &v{0} [*v{n}, *v{n}]\n", n + 1));
    assert_too_much_work(&[&format!(
        "{{% for i in range(9999) if 'v0: &v0 [x,x,x,x,x,x,x,x]\n{laughs}' | from_yaml %}}{{% endfor %}}"
    )]);
}

#[test]
fn a_file_full_of_templates_or_of_mistakes_is_got_through() {
    assert_eq!(capped(&format!("vars:\n  a: [{}]\n", "'{{1}}',".repeat(70_000))), Ok(()));
    assert_refused(&format!("vars:\n  a:\n{}", "  - '{{ a | b }}'\n".repeat(9999)), "unknown filter");
    assert_refused(&format!("vars:\n  {}: 1\n  b: '{{{{ vars.{} }}}}'\n", "a".repeat(60), "b".repeat(900_000)), "vars");
}

#[test]
fn too_many_steps_children_or_schema_fields_are_refused() {
    let chain =
        |count| numbered(count, |n| format!("  v{n}: '{{{{ vars.v{} }}}}'\n", n + 1)) + &format!("  v{count}: 1\n");
    assert_eq!(capped(&format!("vars:\n{}", chain(999))), Ok(()));
    assert_refused(&format!("vars:\n{}", chain(1000)), "limit of 1000 vars");

    let children = "children: {a: {for: n in range(COUNT), template: {apiVersion: v1, kind: Secret, metadata: {name: 'a{{ n }}'}}}}";
    assert_refused(&children.replace("COUNT", "1001"), "limit of 1000 objects");

    let types = numbered(25, |n| format!("    T{n}: {{a: T{0}, b: T{0}}}\n", n + 1));
    assert_refused(&format!("crd:\n  spec: {{a: T0}}\n  types:\n{types}    T25: string\n"), "limit of 20000 fields");
}

#[test]
fn multiplying_a_string_or_list_is_refused_even_between_constants() {
    assert_too_much_work(&[
        "{{ 'x' * spec.n }}",
        &"{{ ('x' * 100000000) | length }}".repeat(20),
        "{{ (1,) * 100000000 }}",
        "{{ [[0] * 100000000] * 100000000 == [[0] * 100000000] * 100000000 }}",
        "{{ ([[] * 1] * spec.n) is ready }}",
        "{{ ('x' * 9999) | replace('x', 'x' * 9999) }}",
        "{{ 'a\nb' | indent(spec.n * 99) }}",
        "{{ range(99999) | join('x' * 99999) }}",
    ]);
    for template in [
        "{{ '%9999999999s' | format(1) }}",
        "{{ [1] | slice(spec.n * 99) }}",
        "{{ [1] | batch(spec.n * 99, 0) }}",
        "{{ [[1]] | tojson(spec.n * 99) }}",
        "{{ range(spec.n) }}",
    ] {
        assert_refused(&text(template), "vars.a");
    }
}

#[test]
fn endless_loops_and_recursion_are_refused() {
    assert_too_much_work(&[
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(14) }}",
    ]);
    assert_refused(&text("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"), "recursion limit");
    assert_refused(&text("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}"), "recursion limit");
    assert_refused("vars:\n  a: [{$for: a in range(9999), b: [{$for: b in range(9999), $if: false}]}]", "limit");
}

#[test]
fn work_that_ends_in_an_error_is_counted_too() {
    let failing = json!("{% for i in range(50000) %}{% endfor %}{{ none }}");
    let children = format!(
        "children: {{a: {{for: n in range(1000), template: {{apiVersion: v1, kind: Secret, type: {failing}}}}}}}"
    );
    assert_refused(&children, "limit on work");
}

#[test]
fn a_value_that_doubles_or_deepens_is_refused() {
    let looped = |start: &str, next: &str| {
        text(&format!(
            "{{% set n = namespace(a={start}) %}}{{% for i in range(99999) %}}{{% set n.a = {next} %}}{{% endfor %}}"
        ))
    };
    for (start, next) in [
        ("'x'", "n.a ~ n.a"),
        ("[1]", "n.a + n.a"),
        ("1", "[n.a, n.a]"),
        ("1", "dict(a=n.a, b=n.a)"),
        ("'x'", "[n.a] | to_json"),
        ("[1]", "n.a[:]"),
        ("[1]", "n.a | chain"),
    ] {
        assert_refused(&looped(start, next), "limit on work");
    }
    for next in ["[n.a]", "{n.a: 1}", "n", "namespace(a=n.a)", "[1] | zip([n.a])"] {
        assert_refused(&looped("1", next), "limit of 100 levels");
    }
    assert_eq!(capped(&text(&format!("{{% set a = [1] %}}{}", "{% set a = a[:] %}".repeat(20_000)))), Ok(()));
}

#[test]
fn output_past_its_limit_is_refused() {
    assert_refused(&text("{{ 'x' * 17000000 }}"), "limit of 16 MiB");
    let doubling =
        numbered(40, |n| format!("  v{}: {{a: '{{{{ vars.v{n} }}}}', b: {{c: '{{{{ vars.v{n} }}}}'}}}}\n", n + 1));
    assert_refused(&format!("vars:\n  v0: 1\n{doubling}"), "limit of 16 MiB");
}

#[test]
fn long_chains_in_a_template_are_refused_before_they_overflow_the_stack() {
    for link in ["+ spec.n", "| abs", ".a", "~ 1", "* 1", " if spec else 1"] {
        let chain = |count| text(&format!("{{{{ spec.n{} }}}}", link.repeat(count)));
        assert_refused(&chain(50_000), "limit");
        assert_eq!(capped(&chain(100)), Ok(()));
        // The longest that the limit lets in may be refused for another reason, but must not crash.
        drop(capped(&chain(1998 / link.split([' ', '.']).count().max(2))));
    }
    assert_refused(&text(&format!("{{{{ {}1 }}}}", "not ".repeat(50_000))), "limit");
    drop(capped(&text(&format!("{{{{ {}1 }}}}", "-".repeat(1990)))));
    assert_refused(&text(&format!("{{{{ {}1{} }}}}", "(".repeat(900), ")".repeat(900))), "limit");
    assert_refused(&text(&"{% if 1 %}".repeat(9999)), "limit");
    assert_refused(
        &text(&format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(50_000))),
        "limit of 200 `elif`",
    );
    assert_eq!(capped(&text(&format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(200)))), Ok(()));
    assert_refused(&format!("vars: {{a: [{{$for: '{}a in []'}}]}}", "a,".repeat(99_999)), "limit of 16 variables");
}

#[test]
fn a_json_path_that_would_visit_too_much_is_refused() {
    assert_too_much_work(&[
        &format!("{{{{ {}1{} | jsonpath('${}') }}}}", "[".repeat(9), "]".repeat(9), "[0,0,0,0,0,0,0,0,0,0]".repeat(9)),
        "{{ range(999) | jsonpath('$[?$[?$[?$[*]]]]') }}",
        "{{ {'k' * 999999: range(9999)} | jsonpath('$.*.*') }}",
        "{{ ['x' * 999999] | jsonpath('$[' ~ '0,' * 400 ~ '0]') }}",
    ]);
    assert_refused(&text("{{ spec | jsonpath('$..a..a..a') }}"), "limit");
    assert_refused(&text(&format!("{{{{ spec | jsonpath(\"${}\") }}}}", "[?@[']]]']".repeat(40))), "limit");
}

#[test]
fn patterns_that_are_slow_to_compile_or_to_search_or_that_multiply_text_are_refused() {
    assert_too_much_work(&[
        "{% for i in range(99999) if 'a' is matching('.{999}' ~ i) %}{% endfor %}",
        "{{ ('ab' * 500000) is matching('[ab]*a[ab]{999}c') }}",
        "{{ ('A' * 500000) | regex_findall('.*[^A-Z]|[A-Z]') }}",
        "{{ ('x' * 9999) | regex_replace('', 'x' * 99999) }}",
        "{{ ('x' * 99999) | regex_replace('.+', '$0' * 9999) }}",
    ]);
}
