//! The engine writes to and deletes only what it made, and deletes only what it no longer wants.

use crate::fixtures::*;
use crate::harness::*;

const THEIRS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: theirs, old: theirs}}";

fn adopting() -> String {
    edit(CONFIG, "  config:\n", "  config:\n    adopt: true\n")
}

#[test]
fn a_child_that_is_no_longer_wanted_is_pruned() {
    let rule = r#"
crd: {spec: {names: "[]string"}}
children:
  each:
    for: name in spec.names
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ name }}"}}
status: {count: "{{ children.each | length }}"}"#;
    let (world, _engine) = serving(rule, "names: [one, two, three]");
    let kept = world.get("configmap/three");
    world.widget("a", "names: [three, one]");
    world.gone("configmap/two");
    world.wait("widget/a", "/status/count", 2);
    assert_eq!(world.get("configmap/three"), kept);
    world.widget("a", "");
    world.gone("configmap/one");
    world.gone("configmap/three");
}

#[test]
fn a_child_that_is_not_in_place_keeps_its_old_object_and_no_other_childs() {
    let named = edit(CONFIG, "ConfigMap, ", r#"ConfigMap, metadata: {name: "{{ spec.text }}"}, "#);
    let (world, _engine) = serving(&[&named, EXTRA].concat(), "text: old, extra: true");
    let old = world.get("configmap/old");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}");
    world.widget("a", "text: taken");
    world.stalled("widget/a", "Conflict", &["children.config"]);
    world.gone("configmap/a-extra");
    world.survives("configmap/old", &old);

    world.delete("configmap/taken");
    world.ready("widget/a");
    world.gone("configmap/old");
}

#[test]
fn an_object_with_a_childs_labels_and_annotations_is_never_touched() {
    let (world, mut engine) = serving(&[CONFIG, EXTRA].concat(), "extra: true");
    let copy = |from: &str, name: &str| {
        let metadata = &world.get(from)["metadata"];
        let metadata = json!({"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"]});
        world.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string())
    };
    let elsewhere = copy("configmap/a-extra", "copy");
    world.widget("a", "extra: false");
    world.gone("configmap/a-extra");

    engine.stop();
    let in_its_place = copy("configmap/a", "a-extra");
    let _engine = world.run();
    world.widget("a", "extra: true");
    world.stalled("widget/a", "Conflict", &["children.extra"]);
    assert_serves(&world, "unwanted");
    world.untouched("configmap/a-extra", &in_its_place);
    assert_eq!(world.get("configmap/copy"), elsewhere);
}

#[test]
fn an_object_that_is_not_ours_is_a_conflict_until_it_goes() {
    let world = World::new();
    let theirs = world.apply(THEIRS);
    world.widget_rule(CONFIG);
    let _engine = world.run();
    let parent = world.widget("a", "");
    world.stalled("widget/a", "Conflict", &["children.config"]);
    world.warned("widget/a", "Conflict", &["children.config"]);
    world.untouched("configmap/a", &theirs);

    world.delete("configmap/a");
    world.ready("widget/a");
    assert_controlled_by(&world.get("configmap/a"), &parent);
}

#[test]
fn an_object_made_by_kubectl_apply_is_adopted_and_loses_a_field_that_leaves_the_rule() {
    let world = World::new();
    world.kubectl_apply(THEIRS);
    let theirs = world.get("configmap/a");
    world.widget_rule(&edit(&adopting(), "data: {", "data: {old: theirs, "));
    let _engine = world.run();
    world.widget("a", "");
    let parent = world.ready("widget/a");
    assert_controlled_by(&world.get("configmap/a"), &parent);

    world.widget_rule(&adopting());
    assert_eq!(uid(&world.wait("configmap/a", "/data", json!({"text": "hello"}))), uid(&theirs));
}

#[test]
fn an_object_that_another_controls_is_not_adopted() {
    let world = World::new();
    let owner = world.apply("{apiVersion: v1, kind: Secret, metadata: {name: owner}}");
    let reference = format!("{{apiVersion: v1, kind: Secret, name: owner, uid: '{}', controller: true}}", uid(&owner));
    let theirs = world.apply(&edit(THEIRS, "name: a", &format!("name: a, ownerReferences: [{reference}]")));
    world.widget_rule(&adopting());
    let _engine = world.run();
    world.widget("a", "");
    world.stalled("widget/a", "Conflict", &["children.config", "owner"]);
    world.untouched("configmap/a", &theirs);
}

#[test]
fn a_child_stays_the_same_object_when_its_id_or_api_version_changes() {
    let rule = r#"
crd: {}
children:
  scaler:
    ready: "true"
    template:
      apiVersion: autoscaling/v1
      kind: HorizontalPodAutoscaler
      spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}}"#;
    let (world, engine) = serving(rule, "");
    let first = world.get("hpa/a");
    let renamed = edit(rule, "  scaler:", "  renamed:");
    world.widget_rule(&renamed);
    world.wait("hpa/a", "/metadata/labels/bylaw.dev~1child", "renamed");
    world.widget_rule(&edit(&renamed, "autoscaling/v1", "autoscaling/v2").replace("maxReplicas: 2", "maxReplicas: 3"));
    world.wait("hpa/a", "/spec/maxReplicas", 3);
    world.survives("hpa/a", &first);
    world.ready("widget/a");
    assert!(engine.user.writes().iter().all(|write| write.verb != "delete"));
}

#[test]
fn the_last_child_of_a_kind_is_pruned_though_it_left_the_rule_while_the_engine_was_down() {
    let account = "  account: {template: {apiVersion: v1, kind: ServiceAccount}}";
    let (world, mut engine) = serving(&[CONFIG, account].concat(), "");
    world.get("serviceaccount/a");
    engine.stop();
    world.widget_rule(CONFIG);
    let _engine = world.run();
    world.gone("serviceaccount/a");
    world.ready("widget/a");
}

#[test]
fn a_parent_that_cannot_be_rendered_keeps_its_children_and_other_parents_go_on() {
    let rule =
        [CONFIG, &edit(EXTRA, "{{ metadata.name }}-extra", "{{ metadata.name }}-{{ spec.text | from_json }}")].concat();
    let (world, engine) = serving(&rule, "text: '1', extra: true");
    let child = world.get("configmap/a-1");
    world.widget("a", "text: not json, extra: true");
    world.stalled("widget/a", "RenderFailed", &["children.extra"]);
    world.widget("b", "text: '2', extra: true");
    world.ready("widget/b");
    world.untouched("configmap/a-1", &child);
    engine.assert_quiet();
}

#[test]
fn of_two_parents_that_render_one_name_the_first_keeps_it() {
    let (world, _engine) = serving(&edit(CONFIG, "data:", "metadata: {name: shared}, data:"), "text: first");
    let first = world.get("configmap/shared");
    world.widget("b", "text: second");
    world.stalled("widget/b", "Conflict", &["children.config", "shared"]);
    world.delete("widget/b");
    world.untouched("configmap/shared", &first);
    world.ready("widget/a");
}

#[test]
fn of_two_loop_items_that_render_one_name_the_first_keeps_it() {
    let rule = r#"
crd: {spec: {texts: "[]string"}}
children:
  each:
    for: text in spec.texts
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {text: "{{ text }}"}}"#;
    let (world, _engine) = serving(rule, "texts: [first]");
    let first = world.get("configmap/shared");
    world.widget("a", "texts: [first, second]");
    world.stalled("widget/a", "Conflict", &["children.each", "shared"]);
    world.untouched("configmap/shared", &first);
}

#[test]
fn a_parent_restored_from_a_backup_regains_its_children() {
    let (world, mut engine) = serving(CONFIG, "");
    engine.stop();
    // As backup tools do: the same fields and field managers, but new identities and no owners.
    let [child, parent] = ["configmap", "widget"].map(|kind| {
        let mut object = world.get(&format!("{kind}/a"));
        world.delete(&format!("{kind}/a"));
        for field in ["uid", "resourceVersion", "ownerReferences"] {
            object["metadata"].as_object_mut().unwrap().remove(field);
        }
        world.send(http::Method::POST, &world.path(kind), "application/json", &object).unwrap()
    });
    let _engine = world.run();
    let regained = world.wait("configmap/a", "/metadata/ownerReferences/0/uid", uid(&parent));
    assert_eq!(uid(&regained), uid(&child));
    world.ready("widget/a");
}

#[test]
fn a_rule_renamed_with_formerly_keeps_its_children_and_hands_over_its_finalizer() {
    let body = [CONFIG, EXTRA, "finalize: {}"].concat();
    let (world, _engine) = serving(&body, "extra: true");
    let child = world.get("configmap/a");
    world.rule(
        "widget.yaml",
        &format!("name: $ID-new\nformerly: [$ID]\nwatch: {{apiVersion: $GROUP/v1, kind: Widget}}{body}"),
    );
    let renamed = world.wait("configmap/a", "/metadata/labels/bylaw.dev~1rule", world.fill("$ID-new"));
    assert_eq!(uid(&renamed), uid(&child));
    world.wait("widget/a", "/metadata/finalizers", world.parse("[bylaw.dev/$ID-new]"));
    assert_serves(&world, "renamed");
    world.gone("configmap/a-extra");
}
