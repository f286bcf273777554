//! With `rollout`, a changed rule reaches Ready parents a batch at a time, and a bad change stops at the first batch.

use crate::fixtures::*;
use crate::harness::*;

const ELECT: &str = "--leader-elect --leader-election-namespace $NS";

/// A ConfigMap that is never ready in the version `broken`, nor in `held` until someone adds the key `go`.
fn rule(version: &str, rollout: &str) -> String {
    format!(
        r#"
crd: {{spec: {{text: string}}}}
rollout: {{{rollout}}}
children:
  config:
    ready: self.data.version not in ['broken', 'held'] or self.data.go
    template: {{apiVersion: v1, kind: ConfigMap, data: {{version: {version}, text: "{{{{ spec.text }}}}"}}}}
"#
    )
}

fn names(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("w{number:03}")).collect()
}

fn with_version(world: &World, version: &str) -> Vec<String> {
    let children = world.list("configmap").into_iter().filter(|child| child["data"]["version"] == version);
    children.map(|child| child["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn reaches(world: &World, version: &str, parents: &[String]) {
    eventually(&format!("{version} to reach {parents:?}"), || {
        let reached = with_version(world, version);
        (reached == parents).then_some(()).ok_or_else(|| format!("it reached {reached:?}"))
    });
}

#[track_caller]
fn wait_for_metric(engine: &Engine, name: &str, labels: &[&str], value: usize) {
    until(&format!("{name} to be {value}"), || engine.metric(name, labels) == value as f64);
}

fn ready_parents(count: usize, rollout: &str) -> (World, Engine) {
    let world = World::new();
    world.widget_rule(&rule("good", rollout));
    let engine = world.run();
    for name in names(0..count) {
        world.widget(&name, "");
    }
    wait_for_metric(&engine, "bylaw_parents", &[r#"state="ready""#], count);
    (world, engine)
}

#[test]
fn a_change_that_never_turns_ready_reaches_one_batch_across_a_restart_and_a_failover_and_a_revert_heals_all() {
    let (world, engine) = ready_parents(200, "batch: 10");
    let holds_at_ten = |engine: &Engine| {
        wait_for_metric(engine, "bylaw_rollout_waiting", &[], 190);
        reaches(&world, "broken", &names(0..10));
        wait_for_metric(engine, "bylaw_parents", &[r#"state="progressing""#], 10);
        wait_for_metric(engine, "bylaw_queue_depth", &[], 0);
        wait_for_metric(engine, "bylaw_queue_running", &[], 0);
        stays("the change has reached ten parents", || with_version(&world, "broken") == names(0..10));
        assert_eq!(engine.metric("bylaw_rollout_halted", &[]), 0.0);
    };
    world.widget_rule(&rule("broken", "batch: 10"));
    holds_at_ten(&engine);

    drop(engine);
    let mut leader = world.engine().args(ELECT).start();
    holds_at_ten(&leader);
    let standby = world.engine().args(ELECT).start();
    leader.stop();
    standby.wait_for_log("leading");
    holds_at_ten(&standby);
    assert!(leader.writes_to("configmaps").is_empty() && standby.writes_to("configmaps").is_empty());

    // Once it is halted, not even a larger batch admits another parent.
    world.widget_rule(&rule("broken", "batch: 20, timeout: 1s"));
    wait_for_metric(&standby, "bylaw_rollout_halted", &[], 1);
    world.stalled("widget/w000", "RolloutHalted", &["not Ready"]);
    world.warned("widget/w000", "RolloutHalted", &["not Ready"]);
    assert_eq!(with_version(&world, "broken"), names(0..10));

    world.widget_rule(&rule("good", "batch: 10"));
    reaches(&world, "good", &names(0..200));
    wait_for_metric(&standby, "bylaw_parents", &[r#"state="ready""#], 200);
    wait_for_metric(&standby, "bylaw_rollout_waiting", &[], 0);
    assert_eq!(standby.metric("bylaw_rollout_halted", &[]), 0.0);
    assert_eq!(standby.writes_to("configmaps").len(), 10);
}

#[test]
fn each_parent_that_turns_ready_admits_the_next_in_name_order() {
    let (world, engine) = ready_parents(5, "batch: 2");
    world.widget_rule(&rule("held", "batch: 2"));
    for (turn, name) in names(0..4).iter().enumerate() {
        reaches(&world, "held", &names(0..turn + 2));
        engine.settle();
        assert_eq!(with_version(&world, "held").len(), turn + 2);
        world.patch(&format!("configmap/{name}"), "data: {go: now}");
    }
    wait_for_metric(&engine, "bylaw_rollout_waiting", &[], 0);
}

#[test]
fn new_edited_and_drifted_parents_move_at_once_and_a_halt_ends_when_its_parent_recovers() {
    let (world, engine) = ready_parents(5, "batch: 1, timeout: 1s");
    world.widget_rule(&rule("held", "batch: 1, timeout: 1s"));
    world.stalled("widget/w000", "RolloutHalted", &[]);
    world.widget("w003", "text: edited");
    world.delete("configmap/w004");
    world.widget("w005", "");
    reaches(&world, "held", &names([0, 3, 4, 5]));
    assert_eq!(engine.metric("bylaw_rollout_halted", &[]), 1.0);

    world.patch("configmap/w000", "data: {go: now}");
    world.ready("widget/w000");
    reaches(&world, "held", &names([0, 1, 3, 4, 5]));
}

#[test]
fn a_rollout_that_is_added_with_a_change_already_gates_that_change() {
    let world = World::new();
    world.widget_rule(&edit(&rule("good", ""), "rollout: {}", ""));
    let engine = world.run();
    for name in names(0..3) {
        world.widget(&name, "");
        world.ready(&format!("widget/{name}"));
    }
    world.widget_rule(&rule("broken", "batch: 1"));
    reaches(&world, "broken", &names([0]));
    engine.assert_quiet();
    assert_eq!(with_version(&world, "broken"), names([0]));
}

#[test]
fn a_new_default_or_a_childs_new_namespace_is_no_reason_for_every_parent_to_move() {
    let broken = rule("broken", "batch: 1");
    let (world, engine) = ready_parents(3, "batch: 1");
    let defaulted = edit(&broken, "text: string}", "text: string, tier: string | default=\"a\"}");
    world.widget_rule(&defaulted);
    world.wait("widget/w002", "/spec/tier", "a");
    until("a second list", || {
        engine.user.requests().iter().filter(|it| it.verb == "list" && it.resource == "widgets").count() > 1
    });
    reaches(&world, "broken", &names([0]));
    engine.settle();
    assert_eq!(with_version(&world, "broken"), names([0]));

    world.add_namespace("other");
    let moved = edit(&defaulted, "kind: ConfigMap,", "kind: ConfigMap, metadata: {namespace: $NS-other},");
    world.widget_rule(&edit(&moved, "    ready:", "    crossNamespace: true\n    ready:"));
    world.appears("configmap/w001@$NS-other");
    world.stays_absent("configmap/w002@$NS-other");
}
