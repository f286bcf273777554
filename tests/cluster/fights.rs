//! Fights and loops end: between engines, between rules, and of a parent with itself.

use crate::fixtures::*;
use crate::harness::*;

/// A second engine, with rules of its own.
fn rival(world: &World, rule: &str) -> Engine {
    std::fs::write(world.folder.join("rival.yaml"), world.widget_rule_text(rule)).unwrap();
    world.engine().rules("rival.yaml").env("POD_NAME", "blue").start()
}

#[test]
fn two_engines_name_each_other_stop_deleting_and_the_last_one_left_recovers() {
    let world = World::new();
    world.widget_rule(&edit(CONFIG, "  config:\n", "  red:\n"));
    let red = world.engine().env("POD_NAME", "red").start();
    world.widget("a", "");
    world.ready("widget/a");
    let mut blue = rival(&world, &edit(CONFIG, "data:", "metadata: {name: blue}, data:"));
    red.wait_for_log("the engine blue");
    blue.wait_for_log("the engine red");
    world.reconciling("widget/a", "Contested", &["keeps overwriting"]);
    let children = ["configmap/a", "configmap/blue"].map(|reference| (reference, world.appears(reference)));
    children.iter().for_each(|(reference, child)| world.survives(reference, child));
    let deletes = red.logged("child pruned") + blue.logged("child pruned");
    assert_eq!(deletes, 1, "the newcomer takes the other's child for an unwanted one, once");

    blue.stop();
    world.ready("widget/a");
    world.gone("configmap/blue");
    red.assert_quiet();
}

#[test]
fn two_rules_that_make_each_others_parents_stop() {
    let world = World::new();
    let rule = |name| {
        let metadata = format!(r#"{{name: "{{{{ metadata.name }}}}-{name}", labels: {{$ID: x}}}}"#);
        format!(
            "name: $ID-{name}\nwatch: {{apiVersion: v1, kind: ConfigMap, selector: $ID}}
children: {{copy: {{template: {{apiVersion: v1, kind: ConfigMap, metadata: {metadata}}}}}}}\n"
        )
    };
    world.rule("both.yaml", &[rule("x"), rule("y")].join("---\n"));
    let engine = world.run();
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {$ID: x}}}");
    world.warned("configmap/a-x-y", "EndlessChain", &["$ID-x, $ID-y"]);
    engine.assert_quiet();
    assert_eq!(world.list("configmap").iter().filter(|it| it["metadata"]["labels"][&world.id] == "x").count(), 5);
}

#[test]
fn a_child_may_read_the_generation_of_a_deployment_that_the_record_raises() {
    let world = World::new();
    let note = r#"{apiVersion: v1, kind: ConfigMap, data: {generation: "{{ metadata.generation }}"}}"#;
    let watch = "name: $ID\nwatch: {apiVersion: apps/v1, kind: Deployment}";
    world.rule("a.yaml", &format!("{watch}\nchildren: {{note: {{template: {note}}}}}"));
    world.kubectl("create deployment a --image=web --replicas=0");
    let mut engine = world.engine().args("--namespace $NS").start();
    world.wait("configmap/a", "/data/generation", "1");
    engine.assert_quiet();
    let edited = world.patch("deployment/a", "spec: {minReadySeconds: 1}");
    world.wait("configmap/a", "/data/generation", edited["metadata"]["generation"].to_string());
    engine.assert_quiet();
    engine.stop();
    let engine = world.engine().args("--namespace $NS").start();
    engine.settle();
    assert!(engine.user.writes().is_empty());
}

#[test]
fn a_child_or_a_status_that_feeds_on_its_own_writes_is_stopped_until_something_else_changes() {
    let child = r#"lookups: {own: {apiVersion: v1, kind: ConfigMap, selector: {bylaw.dev/parent: a}}}
children:
  config: {template: {apiVersion: v1, kind: ConfigMap, data: {seen: "x{{ lookups.own[0].metadata.resourceVersion | default('') if spec.feed else '' }}"}}}"#;
    let status = r#"lookups: {own: {apiVersion: $GROUP/v1, kind: Widget, name: a}}
status: {seen: "{{ lookups.own.metadata.resourceVersion if spec.feed else none }}"}"#;
    let renamed = child.replace("data: {seen:", "metadata: {name:");
    for body in [child, &renamed, status] {
        let (world, engine) = serving(&format!("crd: {{spec: {{feed: boolean}}}}\n{body}"), "feed: false");
        world.widget("a", "feed: true");
        world.reconciling("widget/a", "Contested", &["the engine's own writes"]);
        engine.assert_quiet();
        world.widget("a", "feed: false");
        world.ready("widget/a");
    }
}

#[test]
fn an_engine_with_the_same_rule_name_and_another_selector_releases_a_parent_only_once() {
    let world = World::new();
    let rule = |selector| {
        let child = "{template: {apiVersion: v1, kind: ServiceAccount}}";
        world.fill(&format!(
            "name: $ID\nwatch: {{apiVersion: v1, kind: ConfigMap, selector: {selector}}}\nchildren: {{c: {child}}}"
        ))
    };
    world.rule("a.yaml", &rule("$ID-red"));
    std::fs::write(world.folder.join("rival.yaml"), rule("$ID-blue")).unwrap();
    let (red, blue) = (world.run(), world.engine().rules("rival.yaml").start());
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {$ID-red: x}}}");
    world.appears("serviceaccount/a");
    red.settle();
    blue.settle();
    let child = world.patch("serviceaccount/a", "metadata: {labels: {poke: x}}");
    world.warned("configmap/a", "Contested", &["another selector"]);
    world.survives("serviceaccount/a", &child);
}
