//! What a child comes after, or reads, goes only when that child has gone.

use crate::fixtures::*;
use crate::harness::*;
use rustix::process::Signal;

/// `top` reads `base` through a var, and is held by a finalizer, as by a slow controller.
const CHAIN: &str = r#"
crd: {spec: {base: boolean | default=true, top: boolean | default=true, keep: string | default="cascade"}}
vars: {base: "{{ children.base.metadata.name }}"}
children:
  base:
    if: spec.base
    template: {apiVersion: v1, kind: Secret}
  top:
    if: spec.top
    delete: "{{ spec.keep }}"
    template: {apiVersion: v1, kind: ConfigMap, metadata: {finalizers: [$GROUP/slow]}, data: {of: "{{ vars.base }}"}}
"#;

fn ordered(more: &str) -> String {
    format!("{CHAIN}finalize: {{ordered: true, {more}}}\n")
}

#[track_caller]
fn assert_base_outlasts_top(world: &World, name: &str) {
    let (base, top) = (format!("secret/{name}"), format!("configmap/{name}"));
    let secret = world.get(&base);
    world.wait_for(&top, "to be terminating", |it| it["metadata"]["deletionTimestamp"].is_string());
    world.survives(&base, &secret);
    world.patch(&top, "metadata: {finalizers: null}");
    world.gone(&base);
}

/// Deletes a parent, and waits until it no longer shows how.
#[track_caller]
fn delete_without_trace(world: &World, parent: &str, propagation: &str) {
    world.delete_with(parent, propagation);
    after_collection("the garbage collector to finish", || {
        let finalizers = world.get(parent)["metadata"]["finalizers"].take();
        if finalizers == world.parse("[bylaw.dev/$ID]") { Ok(()) } else { Err(finalizers.to_string()) }
    });
}

#[test]
fn a_child_is_pruned_after_those_that_read_it_unless_they_are_retained() {
    let (world, _engine) = serving(CHAIN, "");
    world.widget("a", "base: false, top: false");
    world.reconciling("widget/a", "Progressing", &["ConfigMap $NS/a", "$GROUP/slow"]);
    assert_base_outlasts_top(&world, "a");
    world.ready("widget/a");

    world.widget("b", "keep: retain");
    world.ready("widget/b");
    world.widget("b", "base: false, top: false");
    world.gone("secret/b");
    world.survives("configmap/b", &world.get("configmap/b"));
}

#[test]
fn the_stored_order_holds_for_children_that_have_left_the_rule() {
    let (world, mut engine) = serving(&ordered(""), "");
    engine.stop();
    world.widget_rule(&format!("{}\nfinalize: {{ordered: true}}", CHAIN.split("\nvars").next().unwrap()));
    let _engine = world.run();
    assert_base_outlasts_top(&world, "a");
    assert_eq!(recorded(&world.ready("widget/a"))["dependents"], Value::Null);
}

#[test]
fn an_ordered_deletion_names_what_it_waits_for_and_is_quiet_meanwhile() {
    let (world, engine) = serving(&ordered(""), "");
    assert!(world.get("secret/a")["metadata"]["ownerReferences"].is_null());
    assert_controlled_by(&world.get("configmap/a"), &world.get("widget/a"));
    world.delete("widget/a");
    world.reconciling("widget/a", "Finalizing", &["waiting for ConfigMap $NS/a to go", "$GROUP/slow"]);
    engine.assert_quiet();
    assert_base_outlasts_top(&world, "a");
    world.gone("widget/a");
}

#[test]
fn an_orphan_deletion_while_the_engine_is_down_deletes_nothing_even_before_the_last_child_exists() {
    let (world, mut engine) = serving(&ordered(""), "");
    let parent = world.widget("b", "top: false");
    world.wait("secret/b", "/metadata/ownerReferences/0/uid", uid(&parent));
    world.widget("b", "top: true");
    world.wait("secret/b", "/metadata/ownerReferences", Value::Null);
    world.widget("c", "top: false");
    world.wait("secret/c", "/metadata/labels/bylaw.dev~1owned", "true");
    engine.assert_quiet();
    engine.stop();
    ["widget/b", "widget/c"].into_iter().for_each(|parent| delete_without_trace(&world, parent, "Orphan"));
    let engine = world.run();
    ["widget/b", "widget/c"].into_iter().for_each(|parent| world.gone(parent));
    assert!(engine.user.writes().iter().all(|write| write.verb != "delete"));
    ["secret/b", "configmap/b", "secret/c"].into_iter().for_each(|child| drop(world.get(child)));
}

/// No child has an owner reference, since the last is in another namespace.
fn without_witness(more: &str, parents: &[&str]) -> (World, Engine) {
    let world = World::new();
    world.add_namespace("far");
    world.widget_rule(&format!(
        "crd: {{}}
finalize: {{ordered: true, {more}}}
children:
  db: {{template: {{apiVersion: v1, kind: Secret}}}}
  app: {{after: [db], crossNamespace: true, template: {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: $NS-far}}}}}}"
    ));
    let engine = world.run();
    for name in parents {
        world.widget(name, "");
        world.ready(&format!("widget/{name}"));
    }
    (world, engine)
}

#[track_caller]
fn assert_asks(world: &World, parent: &str) {
    world.stalled(parent, "FinalizeFailed", &["bylaw.dev/cascade=delete", "bylaw.dev/cascade=orphan"]);
}

#[test]
fn without_a_witness_a_person_decides_on_a_deletion_that_no_engine_saw() {
    let (world, mut engine) = without_witness("", &["seen", "seen-orphan", "kept", "lost"]);
    world.delete("widget/seen");
    world.delete_with("widget/seen-orphan", "Orphan");
    ["widget/seen", "secret/seen", "widget/seen-orphan"].into_iter().for_each(|object| world.collected(object));
    engine.stop();
    delete_without_trace(&world, "widget/kept", "Orphan");
    world.delete("widget/lost");
    let engine = world.run();
    ["widget/kept", "widget/lost"].into_iter().for_each(|parent| assert_asks(&world, parent));
    engine.assert_quiet();
    assert!(engine.user.writes().iter().all(|write| write.verb != "delete"));
    world.patch("widget/kept", "metadata: {annotations: {bylaw.dev/cascade: orphan}}");
    world.patch("widget/lost", "metadata: {annotations: {bylaw.dev/cascade: delete}}");
    ["widget/kept", "widget/lost", "secret/lost"].into_iter().for_each(|object| world.gone(object));
    for child in ["secret/kept", "configmap/kept@$NS-far", "secret/seen-orphan"] {
        world.get(child);
    }
}

#[test]
fn past_the_timeout_a_parent_in_doubt_goes_and_its_children_stay() {
    let (world, mut engine) = without_witness("timeout: 2s", &["a"]);
    engine.stop();
    world.delete("widget/a");
    let _engine = world.run();
    world.warned("widget/a", "FinalizeTimedOut", &["--cascade=orphan"]);
    world.gone("widget/a");
    world.survives("secret/a", &world.get("secret/a"));
}

#[test]
fn what_an_engine_saw_of_a_deletion_outlasts_it_while_finalize_children_run() {
    let last = "children: {last: {ready: self.metadata.labels.done, template: {apiVersion: v1, kind: ServiceAccount}}}";
    let (world, engine) = without_witness(last, &["a", "b"]);
    world.delete("widget/a");
    delete_without_trace(&world, "widget/b", "Orphan");
    ["widget/a", "widget/b"]
        .into_iter()
        .for_each(|parent| drop(world.reconciling(parent, "Finalizing", &["children.last"])));
    drop(engine);
    for name in ["a", "b"] {
        world.patch(&format!("serviceaccount/{name}"), "metadata: {labels: {done: 'yes'}}");
    }
    let _engine = world.run();
    ["widget/a", "secret/a", "widget/b"].into_iter().for_each(|object| world.gone(object));
    world.get("secret/b");
}

#[test]
fn a_witness_that_is_gone_speaks_for_a_deletion_unless_it_was_known_to_be_missing() {
    let (world, mut engine) = serving(&edit(&ordered(""), "finalizers: [$GROUP/slow]", ""), "");
    world.widget("b", "");
    world.ready("widget/b");
    world.patch("widget/b", "metadata: {annotations: {bylaw.dev/paused: 'true'}}");
    engine.settle();
    world.delete("configmap/b");
    world.wait_for("widget/b", "to have no witness", |it| recorded(it)["witness"].is_null());
    engine.stop();
    delete_without_trace(&world, "widget/a", "Foreground");
    delete_without_trace(&world, "widget/b", "Orphan");
    world.patch("widget/b", "metadata: {annotations: null}");
    let _engine = world.run();
    ["widget/a", "secret/a"].into_iter().for_each(|object| world.gone(object));
    assert_asks(&world, "widget/b");
    world.get("secret/b");
}

#[test]
fn finalize_children_run_first_and_once_though_the_engine_is_killed_between() {
    let last = "children: {last: {after: [base], template: {apiVersion: v1, kind: ServiceAccount}}}";
    let (world, mut engine) = serving(&ordered(last), "");
    world.delete("widget/a");
    world.reconciling("widget/a", "Finalizing", &["ConfigMap $NS/a"]);
    assert_eq!(Vec::from_iter(engine.writes_to("serviceaccounts").iter().map(|it| &it.verb)), ["patch", "delete"]);
    engine.signal(Signal::KILL);
    engine.exit();
    let engine = world.run();
    assert_base_outlasts_top(&world, "a");
    world.gone("widget/a");
    assert!(engine.writes_to("serviceaccounts").is_empty());
}

#[test]
fn past_the_timeout_the_rest_is_deleted_and_the_parent_goes() {
    let (world, _engine) = serving(&ordered("timeout: 2s"), "");
    world.delete("widget/a");
    world.warned("widget/a", "FinalizeTimedOut", &["ConfigMap $NS/a"]);
    ["widget/a", "secret/a"].into_iter().for_each(|object| world.gone(object));
}

#[test]
fn a_rule_that_starts_or_stops_ordering_moves_the_owner_reference_and_replaces_nothing() {
    let (world, engine) = serving(&edit(CHAIN, "if: spec.base", "if: spec.base\n    update: once"), "");
    world.widget_rule(&edit(&ordered(""), "if: spec.base", "if: spec.base\n    update: once"));
    let base = world.wait("secret/a", "/metadata/ownerReferences", Value::Null);
    world.widget_rule(CHAIN);
    let parent = world.wait("widget/a", "/metadata/finalizers", Value::Null);
    engine.assert_quiet();
    world.survives("secret/a", &base);
    assert_controlled_by(&world.get("secret/a"), &parent);
}

#[test]
fn an_eager_child_is_pruned_beside_a_conflict_and_no_other_is() {
    let each = |id: &str, kind: &str, keys: &str| {
        let template = format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: '{{{{ it }}}}'}}}}");
        format!("  {id}: {{{keys} for: it in spec.names, template: {template}}}\n")
    };
    let children = [each("eager", "Secret", "prune: eager,"), each("usual", "ConfigMap", "")].concat();
    let (world, _engine) =
        serving(&format!("crd: {{spec: {{names: '[]string'}}}}\nchildren:\n{children}"), "names: [old]");
    for kind in ["Secret", "ConfigMap"] {
        world.apply(&format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: taken}}}}"));
    }
    world.widget("a", "names: [taken]");
    world.stalled("widget/a", "Conflict", &["taken"]);
    world.gone("secret/old");
    world.survives("configmap/old", &world.get("configmap/old"));
}
