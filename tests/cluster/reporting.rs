//! The engine reports: conditions as kstatus reads them, and the child and cause of each failure.

use crate::fixtures::*;
use crate::harness::*;
use bylaw::sandbox::{FAILING_IMAGE, NEVER_READY_IMAGE};

#[test]
fn a_parent_is_ready_only_while_every_child_is_healthy() {
    let world = World::new();
    world.widget_rule(WEB);
    let _engine = world.run();
    world.widget("a", &format!("image: {NEVER_READY_IMAGE}"));
    world.reconciling("widget/a", "Progressing", &["children.web"]);
    world.widget("a", "image: web");
    let parent = world.ready("widget/a");
    assert_eq!(parent["status"]["observedGeneration"], 2);
    assert_eq!(world.get("deployment/a")["status"]["updatedReplicas"], 1);

    until("one pod", || world.list("pod").len() == 1);
    set_pod_images(&world, NEVER_READY_IMAGE);
    world.reconciling("widget/a", "Progressing", &["children.web"]);
}

#[test]
fn a_ready_parent_whose_next_generation_cannot_be_rendered_is_not_ready() {
    let (world, _engine) = serving(&edit(CONFIG, "{{ spec.text }}", "{{ spec.text | from_json }}"), "text: '1'");
    world.widget("a", "text: not json");
    let parent = world.stalled("widget/a", "RenderFailed", &["children.config"]);
    assert_eq!(condition(&parent, "Ready")["observedGeneration"], 2);
    world.warned("widget/a", "RenderFailed", &["children.config"]);

    world.widget("a", "text: '2'");
    world.ready("widget/a");
}

#[test]
fn a_failed_job_stalls_its_parent_until_the_parent_changes() {
    let world = World::new();
    world.widget_rule(JOB);
    let _engine = world.run();
    world.widget("a", &format!("image: {FAILING_IMAGE}"));
    world.stalled("widget/a", "ChildFailed", &["children.task"]);
    world.warned("widget/a", "ChildFailed", &["children.task"]);
    world.widget("a", "image: mended");
    world.ready("widget/a");
}

#[test]
fn children_carry_their_labels_and_the_field_manager_and_the_parent_no_finalizer() {
    let (world, _engine) = serving(CONFIG, "");
    let (parent, child) = (world.get("widget/a"), world.get("configmap/a"));
    assert_eq!(
        child["metadata"]["labels"],
        world.parse(
            "{app.kubernetes.io/managed-by: bylaw, bylaw.dev/rule: $ID, bylaw.dev/child: config, bylaw.dev/parent: a}"
        )
    );
    let manager = &child["metadata"]["managedFields"][0];
    assert_eq!((&manager["manager"], &manager["operation"]), (&json!("bylaw"), &json!("Apply")));
    assert_controlled_by(&child, &parent);
    assert!(parent["metadata"]["finalizers"].is_null());
}

#[test]
fn status_reads_live_children_and_drops_what_is_no_longer_there() {
    let status = r#"
status:
  address: "{{ children.service.spec.clusterIP }}"
  flagged: "{{ 'yes' if spec.flag else none }}"
conditions:
  Unknowable: {when: children.service.metadata.labels.absent, reason: Looked}"#;
    let (world, _engine) = serving(&[WEB, status].concat(), "flag: true");
    let parent = world.wait("widget/a", "/status/address", world.get("service/a")["spec"]["clusterIP"].clone());
    assert_eq!(parent["status"]["flagged"], "yes");
    assert_eq!(condition(&parent, "Unknowable")["status"], "Unknown");
    world.widget("a", "flag: false");
    world.wait("widget/a", "/status/flagged", Value::Null);
}

#[test]
fn a_parents_values_reach_its_children_as_the_data_that_they_are() {
    let rule = r#"
crd:
  spec: {texts: "map[string]string", big: integer}
children:
  config:
    template: {apiVersion: v1, kind: ConfigMap, data: {$merge: spec.texts, big: "{{ spec.big }}"}}
status: {big: "{{ spec.big }}"}"#;
    let mut texts = json!({
        "a": "no", "b": "on", "c": "1e3", "d": "0755", "e": "72225e2", "f": "null",
        "g": "line\nkey: value\n---\n{{ 7*7 }} é 日本",
    });
    let (world, engine) = serving(rule, &format!("texts: {texts}, big: 9007199254740993"));
    texts["big"] = "9007199254740993".into();
    assert_eq!(world.get("configmap/a")["data"], texts);
    assert_eq!(world.get("widget/a")["status"]["big"], 9007199254740993_u64);
    engine.assert_quiet();
}

#[test]
fn a_parent_with_the_longest_name_gets_valid_labels_and_a_clear_error_for_a_name_that_cannot_be() {
    let world = World::new();
    world.widget_rule(&[CONFIG, EXTRA].concat());
    let _engine = world.run();
    let name = "n".repeat(253);
    let parent = format!("widget/{name}");
    world.widget(&name, "");
    world.ready(&parent);
    let child = world.get(&format!("configmap/{name}"));
    assert!(child["metadata"]["labels"]["bylaw.dev/parent"].as_str().unwrap().len() <= 63);

    world.widget(&name, "extra: true");
    world.stalled(&parent, "RenderFailed|Invalid", &["children.extra", "253"]);
    world.warned(&parent, "RenderFailed|Invalid", &["children.extra"]);
}
