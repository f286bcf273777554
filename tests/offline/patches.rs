//! What a patch may say, and what it renders.

use bylaw::plan::{Preview, Reason};
use serde_json::json;

use crate::planning::{assert_says, load, plan, try_load, widget};

fn rule(keys: &str, fields: &str) -> String {
    format!("patches:\n  p: {{{keys} template: {{apiVersion: test.example/v1, kind: Widget, {fields}}}}}\n")
}

#[test]
fn a_patch_that_could_never_work_does_not_load() {
    let secret = "lookups: {s: {apiVersion: v1, kind: Secret, name: s}}\n";
    for (text, words) in [
        (rule("", "status: {a: 1}"), "a patch cannot set `status`"),
        (rule("", "metadata: {ownerReferences: []}"), "cannot give its target an owner"),
        (rule("adopt: true,", ""), "`adopt`"),
        (rule("delete: keep,", ""), "retain"),
        (rule("after: [p],", ""), "a cycle: patches.p -> patches.p"),
        (rule("", "") + "status: {a: '{{ patches.p }}'}", "a patch cannot be read"),
        (rule("", "metadata: {name: '{{ lookups.s.data.a }}'}") + secret, "a Secret's data would show in a name"),
    ] {
        assert_says(&try_load(&text).err().unwrap_or_else(|| panic!("it loads: {text}")), &[words]);
    }
}

#[test]
fn a_parent_gets_no_further_through_a_patch_than_the_rule_lets_it() {
    let set = load(&rule("", "metadata: '{{ spec.metadata }}'"));
    for (metadata, words) in [
        (json!({"namespace": "other"}), "crossNamespace"),
        (json!({"name": "../x"}), "cannot be the name"),
        (json!({"annotations": {"bylaw.dev/stamp": "x"}}), "bylaw.dev/stamp"),
        (json!({"annotations": {"bylaw.dev/delete": "cascade"}}), "bylaw.dev/delete"),
        (json!({"ownerReferences": [{}]}), "ownerReferences"),
        (json!({"finalizers": ["a.example/b"]}), "the parent's finalizers"),
    ] {
        let outcome = plan(&set, &widget(json!({"metadata": metadata})), &[], Preview::AllChildren);
        let reasons = Vec::from_iter(outcome.problems.iter().map(|it| it.reason));
        assert_eq!((reasons, outcome.rendered.len()), (vec![Reason::RenderFailed], 0), "{metadata}");
        assert_says(&outcome.problems[0].message, &[words]);
    }
}

#[test]
fn a_name_that_is_none_does_not_fall_back_on_the_parents() {
    let set = load(&rule("", "metadata: {name: '{{ spec.target }}'}"));
    let outcome = plan(&set, &widget(json!({})), &[], Preview::AllChildren);
    assert_says(&outcome.problems[0].message, &["`metadata.name` is none"]);
}

#[test]
fn the_items_of_a_for_make_one_patch_of_each_target_or_none() {
    let set = load(&rule("for: it in spec.all,", "spec: {'{{ it.key }}': '{{ 6 // it.by }}'}"));
    let with = |by: i64, key: &str| {
        let parent = widget(json!({"all": [{"key": "a", "by": 1}, {"key": key, "by": by}]}));
        let outcome = plan(&set, &parent, &[], Preview::AllChildren);
        let specs = outcome.rendered.iter().map(|it| it.manifest["spec"].to_string());
        specs.chain(outcome.problems.iter().map(|it| it.reason.to_string())).collect::<String>()
    };
    assert_eq!([with(2, "b"), with(0, "b"), with(2, "a")], [r#"{"a":6,"b":3}"#, "RenderFailed", "Conflict"]);
}
