//! The engine is quiet: it makes no request when nothing changed, and nothing draws it into a loop.

use crate::fixtures::*;
use crate::harness::*;
use std::time::{Duration, Instant};

#[test]
fn a_new_parent_with_two_children_costs_three_requests() {
    let (world, engine) = serving(&[CONFIG, EXTRA].concat(), "extra: true");
    let before = engine.settle();
    world.widget("b", "extra: true");
    world.ready("widget/b");
    engine.settle();
    let requests = &engine.user.requests()[before..];
    assert_eq!(requests.len(), 3, "{requests:#?}");
    assert_eq!(world.events("widget/b"), [] as [Value; 0]);
}

#[test]
fn a_quantity_that_the_server_rewrites_is_written_once_even_across_a_restart() {
    let rule = edit(WEB, "env: [{name: MODE, value: plain}]", "resources: {requests: {cpu: 1000m}}");
    let (world, mut engine) = serving(&rule, "");
    world.wait("deployment/a", "/spec/template/spec/containers/0/resources/requests/cpu", "1");
    engine.assert_quiet();
    assert_eq!(engine.writes_to("deployments").len(), 1);

    engine.stop();
    let engine = world.run();
    engine.assert_quiet();
    assert!(engine.user.writes().is_empty(), "{:#?}", engine.user.writes());
}

#[test]
fn a_condition_computed_again_keeps_its_transition_time_and_costs_no_write() {
    let rule = [CONFIG, "conditions:\n  Long: {when: spec.text | length > 3, reason: Measured}"].concat();
    let (world, engine) = serving(&rule, "text: long");
    let first = condition(&world.get("widget/a"), "Long").clone();
    assert_eq!(first["status"], "True");

    let writes = engine.writes_after(|| drop(world.patch("widget/a", "metadata: {annotations: {poke: once}}")));
    assert!(writes.is_empty(), "{writes:#?}");
    assert_serves(&world, "longer");
    assert_eq!(condition(&world.get("widget/a"), "Long")["lastTransitionTime"], first["lastTransitionTime"]);
    engine.settle();
    assert_eq!(engine.writes_to("events").len(), 1);

    assert_serves(&world, "x");
    let changed = condition(&world.get("widget/a"), "Long").clone();
    assert_eq!(changed["status"], "False");
    assert_ne!(changed["lastTransitionTime"], first["lastTransitionTime"]);
    until("an Event for the change", || world.events("widget/a").len() == 2);
    assert!(world.events("widget/a").iter().all(|event| event["type"] == "Normal"));
}

#[test]
fn a_kind_without_a_status_subresource_is_told_once_and_its_generation_stays() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", ""));
    world.widget("a", "");
    world.widget_rule(
        r#"
children: {config: {template: {apiVersion: v1, kind: ConfigMap}}}
status: {seen: "{{ metadata.generation }}"}"#,
    );
    let engine = world.run();
    world.appears("configmap/a");
    world.warned("widget/a", "StatusNotWritten", &[]);
    engine.assert_quiet();
    assert_eq!(world.get("widget/a")["metadata"]["generation"], 1);

    world.widget("a", "changed: true");
    engine.assert_quiet();
    assert_eq!(world.get("widget/a")["metadata"]["generation"], 2);
    assert_eq!(engine.writes_to("events").len(), 1);
}

#[test]
fn repairs_back_off_from_another_controller_and_an_event_names_it() {
    let (world, engine) = serving(CONFIG, "");
    let undo = || world.patch("configmap/a", "data: {text: theirs}");
    until("an Event about the contest", || {
        undo();
        world.events("widget/a").iter().any(|event| event["reason"] == "Contested")
    });
    world.warned("widget/a", "Contested", &["children.config", "meddler"]);

    let (start, before) = (Instant::now(), engine.writes_to("configmaps").len());
    while start.elapsed() < Duration::from_secs(4) {
        undo();
        std::thread::sleep(Duration::from_millis(40));
    }
    let repairs = engine.writes_to("configmaps").len() - before;
    assert!(repairs <= 8, "{repairs} repairs in 4 s");
    world.wait("configmap/a", "/data/text", "hello");
    world.ready("widget/a");
}

#[test]
fn ten_thousand_unrelated_config_maps_take_no_memory() {
    let world = World::bare();
    let lookup = r#"lookups: {own: {apiVersion: v1, kind: ConfigMap, name: "{{ metadata.name }}-in", optional: true}}
status: {found: "{{ lookups.own.metadata.name }}"}"#;
    world.widget_rule(&[CONFIG, lookup].concat());
    let engine = world.run();
    assert_serves(&world, "before");
    let before = engine.memory();

    std::thread::scope(|scope| {
        for thread in 0..4 {
            let world = &world;
            scope.spawn(move || {
                for number in 0..2500 {
                    let name = format!("unrelated-{thread}-{number}");
                    let object = json!({"metadata": {"name": name}, "data": {"text": "x".repeat(1000)}});
                    world.send(http::Method::POST, &world.path("configmap"), "application/json", &object).unwrap();
                }
            });
        }
    });
    let assert_no_growth = |engine: Engine, text| {
        assert_serves(&world, text);
        let after = engine.memory();
        assert!(after < before + 5 * 1024, "memory grew from {before} KiB to {after} KiB");
    };
    assert_no_growth(engine, "after");
    assert_no_growth(world.run(), "restarted");
}
