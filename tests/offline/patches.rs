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
        (json!({"annotations": {"bylaw.dev/paused": "true"}}), "bylaw.dev/paused"),
        (json!({"labels": {"bylaw.dev/owned": "true"}}), "bylaw.dev/owned"),
        (json!({"name": "b", "finalizers": ["bylaw.dev/other"]}), "bylaw.dev/other"),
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
fn a_key_of_the_engines_may_be_written_literally() {
    let set = load(&rule("", "metadata: {annotations: {bylaw.dev/paused: '{{ spec.paused }}'}}"));
    assert_eq!(plan(&set, &widget(json!({"paused": "true"})), &[], Preview::AllChildren).problems, []);
}

#[test]
fn a_name_or_namespace_that_is_none_does_not_fall_back_on_the_parents() {
    for (key, spec) in [("name", json!({})), ("namespace", json!({})), ("namespace", json!({"target": ""}))] {
        let set = load(&rule("", &format!("metadata: {{{key}: '{{{{ spec.target }}}}'}}")));
        let outcome = plan(&set, &widget(spec), &[], Preview::AllChildren);
        assert_says(&outcome.problems[0].message, &[&format!("`metadata.{key}` is none")]);
    }
}

#[test]
fn a_patch_that_would_change_by_not_seeing_its_own_fields_is_refused() {
    let parent = widget(json!({"size": 10, "text": " a ", "args": ["x"], "pods": [{"name": "p", "image": "i"}]}));
    for (keys, fields, is_refused) in [
        ("force: true,", "spec: {text: '{{ spec.text | trim }}'}", true),
        ("", "spec: {text: '{{ spec.text }}'}", true),
        ("force: true, if: spec.size > 5,", "spec: {size: 5}", true),
        ("force: true,", "spec: {args: '{{ (spec.args or []) + [1] }}'}", true),
        (
            "force: true,",
            "spec: {pods: [{$for: it in spec.pods, name: '{{ it.name }}', image: '{{ it.image }}'}]}",
            true,
        ),
        ("force: true,", "spec: {pods: [{$for: it in spec.pods, name: '{{ it.name }}', image: mirror}]}", false),
        ("force: true,", "spec: {size: 5, copy: '{{ spec.text }}'}", false),
        ("if: spec.tier is none,", "spec: {tier: low}", false),
    ] {
        let outcome = plan(&load(&rule(keys, fields)), &parent, &[], Preview::AllChildren);
        let said = Vec::from_iter(outcome.problems.iter().map(|it| it.message.contains("reads a field that it sets")));
        assert_eq!(
            (said, outcome.rendered.is_empty()),
            (Vec::from_iter(is_refused.then_some(true)), is_refused),
            "{fields}"
        );
    }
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
