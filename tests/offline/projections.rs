//! Dropping the fields of looked-up objects that a rule does not read never changes what it renders.

use bylaw::plan::Preview;
use bylaw::rule::RuleSet;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::planning::*;

/// Each takes the expression so far in place of `#`, and a path in place of `~`.
const LIST_TO_LIST: &[&str] = &[
    "# | list",
    "# | reverse",
    "#[1:]",
    "(# | list) + lookups.things",
    "# | selectattr('~')",
    "# | rejectattr('~', 'defined')",
    "# | selectattr('~', 'eq', 'a')",
    "# | select('ready')",
    "# | reject('ready')",
    "# | select",
    "# | sort(attribute='~')",
    "# | sort(attribute='spec.n, ~', reverse=true)",
    "# | unique(attribute='~')",
    "# | unique",
    "# | map(attribute='~')",
    "# | map(attribute='~', default=lookups.things[0])",
    "# | map('length')",
    "# | jsonpath('$[*]')",
    "# | jsonpath('$[0,2]')",
    "# | jsonpath('$[?@.spec.n > 1]')",
    "# | jsonpath('$[?@.spec.m.a || !@.spec.l[1]]')",
    "# | jsonpath('$[?length(@.spec.l) == 1]')",
    "# | jsonpath('$[?@.spec.n == $[0].spec.m.a]')",
    "# | jsonpath('$[*].spec.*')",
    "# | jsonpath('$[*].spec.l[*]')",
    "# | jsonpath('$..a')",
    "# | default([], true)",
    "# | wait",
    "# | required",
    "# or []",
    "[#[0], #[1]]",
    "{'k': #, 'other': 1}.k",
    "{spec.key: #}[spec.key]",
    "# if #[0].~ else []",
    "# | groupby('~') | map(attribute='list') | first",
];
const LIST_TO_ITEM: &[&str] =
    &["#[0]", "# | first", "# | last", "# | min(attribute='~')", "# | max(attribute='~')", "#[spec.index]"];
const OF_ITEM: &[&str] = &[
    "#.~",
    "#.spec[spec.key]",
    "#['spec'] | attr('n')",
    "#.~ | length",
    "#.~ | list",
    "#.~ is defined",
    "not #.~",
    "#.~ | default('none', true) | string",
    "#.~ | d(0, boolean=true) is number",
    "'a' in #.~",
    "#.~ == lookups.things[1].spec.m",
    "# is ready",
    "# | condition('Ready')",
    "# | length",
    "#.~ | wait is none",
];
const OF_LIST: &[&str] =
    &["# | length", "# | join(',', attribute='~')", "# | sum(attribute='~')", "# is ready", "# | condition('Ready')"];
const PATHS: &[&str] =
    &["spec.n", "spec.s", "spec.m", "spec.m.a", "spec.l", "spec.l.0", "spec.l.1.a", "spec", "a", "metadata.labels.x"];

fn step(forms: &'static [&'static str]) -> impl Strategy<Value = String> {
    (select(forms), select(PATHS)).prop_map(|(form, path)| form.replace('~', path))
}

fn applied(step: &str, to: &str) -> String {
    step.replace('#', &format!("({to})"))
}

/// The `vars` and the `status` of a rule.
fn reading() -> impl Strategy<Value = (Value, Value)> {
    let list = prop::collection::vec(step(LIST_TO_LIST), 0..3)
        .prop_map(|steps| steps.iter().fold("lookups.things".to_owned(), |list, step| applied(step, &list)));
    (list, step(LIST_TO_ITEM), step(OF_ITEM), step(OF_LIST), 0..9).prop_map(|(list, pick, read, of_list, form)| {
        let (lone, shown) =
            (|it: &str| format!("{{{{ {it} }}}}"), |it: &str| format!("{{{{ [{}] }}}}", applied(&read, it)));
        let each = |body: String| format!("{{% for it in {} %}}{body}{{% endfor %}}", applied("#", &list));
        let picked = applied(&pick, &list);
        let (var, status) = match form {
            0 => (Value::Null, json!(lone(&applied(&of_list, &list)))),
            1 => (Value::Null, json!(shown(&picked))),
            2 => (json!({"in": [lone(&list)]}), json!(shown(&applied(&pick, "vars.v.in[0]")))),
            3 => (Value::Null, json!([{"$for": format!("it in {list}"), "$if": applied(&read, "it"), "a": 1}])),
            4 => (json!([{"$for": format!("it in {list}"), "of": lone("it")}]), json!(shown("vars.v[1].of"))),
            5 => (Value::Null, json!(each(format!("{{% set other = it %}}{}", shown("other"))))),
            6 => (Value::Null, json!(each(shown("loop.previtem")))),
            7 => (
                Value::Null,
                json!(format!("{{% set ns = namespace() %}}{}{}", each("{% set ns.it = it %}".into()), shown("ns.it"))),
            ),
            _ => {
                let defined = format!("{{% set one = {picked} %}}{{% macro m() %}}{}{{% endmacro %}}", shown("one"));
                (Value::Null, json!(format!("{defined}{{{{ m() }}}}")))
            }
        };
        (json!({"v": var}), status)
    })
}

fn things() -> Vec<Value> {
    let ready = |status: &str, seen: u8| json!({"conditions": [{"type": "Ready", "status": status}], "observedGeneration": seen});
    let parts = [
        (json!({"n": 2, "s": "b", "m": {"b": 1}, "l": [{"b": 1}, {"a": 1}]}), ready("True", 2)),
        (json!({"n": 1, "s": "a", "m": {"a": 2}, "l": [null]}), ready("False", 2)),
        (json!({"n": 3, "s": "", "m": {}, "l": []}), ready("True", 1)),
        (json!({"n": 1, "s": "a", "m": {"a": "a", "c": 1}, "l": ["a", {"a": []}]}), json!({})),
    ];
    let thing = |(index, (spec, status)): (u8, (Value, Value))| {
        let labels = json!({"app": "a", "x": (9 - index).to_string()});
        let metadata = json!({"name": format!("t{index}"), "generation": 2, "labels": labels});
        json!({"apiVersion": "test.example/v1", "kind": "Thing", "metadata": metadata, "spec": spec, "status": status})
    };
    (0u8..).zip(parts).map(thing).collect()
}

/// The rendered field, and whether it failed. None if the rule does not load.
fn rendered(vars: &Value, status: &Value) -> Option<(Value, bool)> {
    let rule = json!({
        "watch": {"apiVersion": "test.example/v1", "kind": "Widget"},
        "lookups": {"things": {"apiVersion": "test.example/v1", "kind": "Thing", "selector": {"app": "a"}}},
        "vars": vars,
        "status": status,
    });
    let set = RuleSet::from_text("widget.yaml", &rule.to_string());
    set.rules.first()?;
    let mut outcome = plan(&set, &widget(json!({"key": "m", "index": 1})), &things(), Preview::AllChildren);
    Some((outcome.status["out"].take(), !outcome.problems.is_empty()))
}

#[test]
fn a_rule_renders_the_same_as_one_that_reads_its_lookups_whole() {
    const CASES: u32 = 500;
    let config =
        ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let compared = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&reading(), |(vars, out)| {
        let whole = rendered(&vars, &json!({"out": out, "all": "{{ lookups | to_json | length }}"}));
        prop_assert_eq!(&rendered(&vars, &json!({"out": out})), &whole);
        compared.set(compared.get() + u32::from(whole.is_some_and(|(value, _)| !value.is_null())));
        Ok(())
    });
    result.unwrap();
    assert!(compared.get() > CASES / 2, "only {} rules gave a value", compared.get());
}
