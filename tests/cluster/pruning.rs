//! Nothing goes too soon, and what cannot go is named.

use crate::fixtures::*;
use crate::harness::*;

#[test]
fn an_old_object_stays_until_the_child_that_names_it_is_updated() {
    let rule = r#"
crd: {spec: {text: string}}
children:
  config: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ spec.text }}"}}}
  gate: {ready: "spec.text == 'old' or self.metadata.labels.open", template: {apiVersion: v1, kind: ServiceAccount}}
  user: {after: [gate], template: {apiVersion: $GROUP/v1, kind: Gadget, spec: {text: "{{ spec.text }}"}}}"#;
    let world = World::new();
    world.apply(&foreign_crd("Gadget", ""));
    world.widget_rule(rule);
    let engine = world.run();
    world.widget("a", "text: old");
    world.ready("widget/a");
    let old = world.get("configmap/old");
    world.widget("a", "text: new");
    world.reconciling("widget/a", "Progressing", &["children.user: waiting"]);
    world.survives("configmap/old", &old);
    world.patch("serviceaccount/a", "metadata: {labels: {open: 'yes'}}");
    world.gone("configmap/old");
    engine.wait_for_log("the rule no longer wants it");
}

#[test]
fn nothing_is_pruned_for_a_child_of_another_kind_that_cannot_be_made() {
    let (world, engine) = serving(CONFIG, "");
    let old = world.get("configmap/a");
    let next = |port| {
        format!(
            "{}  door: {{template: {{apiVersion: v1, kind: Service, spec: {{ports: [{{port: {port}}}]}}}}}}",
            &CONFIG[..CONFIG.find("  config:").unwrap()]
        )
    };
    engine.reload(|| world.widget_rule(&next(99999)));
    world.stalled("widget/a", "Invalid", &["children.door"]);
    world.survives("configmap/a", &old);
    engine.reload(|| world.widget_rule(&next(80)));
    world.gone("configmap/a");
}

#[test]
fn retention_takes_effect_while_the_child_waits_and_ends_when_the_rule_says_so() {
    let rule = r#"
crd: {spec: {policy: string}}
lookups: {settings: {apiVersion: v1, kind: Secret, name: settings}}
children:
  data: {delete: "{{ spec.policy }}", template: {apiVersion: v1, kind: ConfigMap, data: {of: "{{ lookups.settings.kind }}"}}}"#;
    let world = World::new();
    let settings = || world.apply("{apiVersion: v1, kind: Secret, metadata: {name: settings}}");
    settings();
    world.widget_rule(rule);
    let _engine = world.run();
    world.widget("a", "");
    world.ready("widget/a");
    world.delete("secret/settings");
    world.reconciling("widget/a", "Waiting", &[]);
    world.widget("a", "policy: retain");
    world.reconciling("widget/a", "Waiting", &[]);
    let metadata = world.get("configmap/a")["metadata"].take();
    assert_eq!(
        (&metadata["ownerReferences"], &metadata["annotations"]["bylaw.dev/delete"]),
        (&Value::Null, &json!("retain"))
    );

    let parent = world.widget("a", "policy: cascade");
    settings();
    assert_controlled_by(&world.wait("configmap/a", "/metadata/annotations/bylaw.dev~1delete", Value::Null), &parent);
}

#[test]
fn a_pruned_child_that_a_finalizer_holds_is_named_until_it_has_gone() {
    let (world, engine) = serving(&[CONFIG, EXTRA].concat(), "extra: true");
    world.patch("configmap/a-extra", "metadata: {finalizers: [example.com/hold]}");
    world.widget("a", "extra: false");
    world.reconciling("widget/a", "Progressing", &["pruning ConfigMap $NS/a-extra", "example.com/hold"]);
    engine.assert_quiet();
    world.patch("configmap/a-extra", "metadata: {finalizers: null}");
    world.ready("widget/a");
}

#[test]
fn a_namespace_that_is_being_deleted_fails_no_parent_and_holds_back_no_pruning() {
    let rule = r#"
crd: {spec: {to: "[]string"}}
children:
  copy:
    for: suffix in spec.to
    crossNamespace: true
    template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "$NS-{{ suffix }}"}}"#;
    // With no controller, a deleted namespace stays terminating.
    let world = World::bare();
    ["doomed", "other"].iter().for_each(|suffix| world.add_namespace(suffix));
    world.delete("namespace/$NS-doomed");
    world.widget_rule(rule);
    let _engine = world.run();
    world.widget("a", "to: [doomed, other]");
    world.ready("widget/a");
    world.widget("a", "to: [doomed]");
    world.ready("widget/a");
    assert!(world.find("configmap/a@$NS-other").is_none() && world.events("widget/a").is_empty());
}
