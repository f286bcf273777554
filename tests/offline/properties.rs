//! What holds for any parent, tried on seeded random ones.

use bylaw::plan::Preview;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::planning::*;

const RULE: &str = r#"
crd:
  spec: {text: string, data: object, items: "[]string"}
vars:
  data: "{{ spec.data }}"
children:
  shaped:
    template:
      apiVersion: test.example/v1
      kind: Thing
      spec:
        lone: "{{ spec.text }}"
        text: "<{{ spec.text }}>"
        block: |
          {% for item in spec.items %}
          - {{ item }}
          {% endfor %}
        list: [first, "{{ vars.data }}", {$for: item in spec.items, name: "{{ item }}"}, last]
        merged: {$merge: spec.data}
        through: ["{{ spec.data | to_yaml | from_yaml }}", "{{ spec.data | to_json | from_json }}"]
  each:
    for: item in spec.items | unique(case_sensitive=true)
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ item | dns_name }}"}, data: {a: "{{ item }}"}}
  secret:
    if: spec.text
    generate: {password: {length: 12}}
    template: {apiVersion: v1, kind: Secret, stringData: {url: "{{ spec.text }}:{{ generated.password }}"}}
status: {text: "{{ spec.text }}", count: "{{ children.each | length }}"}
conditions:
  Many: {when: spec.items | length > 1, reason: Counted}
"#;

/// Mostly pieces that would mean something to YAML or Jinja.
fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "\n",
        "\r",
        "\t",
        " ",
        ": ",
        "- ",
        "---",
        "...",
        " #",
        "\"",
        "'",
        "\\",
        "{{ 7*7 }}",
        "{% if x %}",
        "{#",
        "$if",
        "$merge",
        "<<",
        "*a",
        "&a",
        "!t",
        "|",
        ">",
        "[",
        "{",
        "null",
        "no",
        "0755",
        "1e3",
        "a",
        "\u{85}",
        "\u{2028}",
    ];
    let piece = prop_oneof![9 => prop::sample::select(PIECES).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

fn map(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((text(), values), 0..4).prop_map(|entries| entries.into_iter().collect())
}

fn spec() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![4 => text().prop_map(Value::from), 1 => any::<i64>().prop_map(Value::from), 1 => Just(json!(false))];
    let value = scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), map(inner)]
    });
    (text(), map(value), prop::collection::vec(text(), 0..4))
        .prop_map(|(text, data, items)| json!({"text": text, "data": data, "items": items}))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_parents_data_never_changes_the_shape_of_the_tree(spec in spec()) {
        let outcome = plan(&load(RULE), &widget(spec.clone()), &[], Preview::AllChildren);
        prop_assert_eq!(&outcome.problems, &[]);
        let (text, data, items) = (spec["text"].as_str().unwrap(), &spec["data"], spec["items"].as_array().unwrap());
        let named = items.iter().map(|item| json!({"name": item}));
        let list: Value = [json!("first"), data.clone()].into_iter().chain(named).chain([json!("last")]).collect();
        let expected = json!({
            "lone": text,
            "text": format!("<{text}>"),
            "block": items.iter().map(|item| format!("- {}\n", item.as_str().unwrap())).collect::<String>(),
            "list": list,
            "merged": data,
            "through": [data, data],
        });
        prop_assert_eq!(&outcome.rendered[0].manifest["spec"], &expected);
    }

    #[test]
    fn a_second_pass_writes_nothing_even_after_a_restart(first in spec(), second in spec()) {
        let set = load(RULE);
        let mut stage = Stage::new(&set, vec![widget(first)]);
        prop_assert!(!stage.pass(&set, 0).is_empty());
        prop_assert_eq!(stage.pass(&set, 1000), [""; 0]);
        stage.edit(&json!({"spec": second, "metadata": {"generation": 2}}));
        prop_assert!(!stage.pass(&set, 2000).is_empty());
        prop_assert_eq!(stage.pass(&set, 3000), [""; 0]);
    }
}
