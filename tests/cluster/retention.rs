//! Data and last backups survive the corners of adoption, refusal and deletion.

use crate::fixtures::*;
use crate::harness::*;

const CLAIM: &str = r#"
crd: {spec: {size: string | default="2Gi", policy: string}}
children:
  data:
    adopt: true
    delete: "{{ spec.policy }}"
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "{{ spec.size }}"}}}
"#;

const LAST_JOB: &str = r#"
crd: {}
lookups: {keys: {apiVersion: v1, kind: ConfigMap, name: keys}}
finalize:
  children:
    backup:
      delete: retain
      template:
        apiVersion: batch/v1
        kind: Job
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "{{ lookups.keys.kind | lower }}"}]}}}
"#;

#[test]
fn an_adopted_claim_loses_the_owner_reference_that_its_old_operator_gave_it() {
    let (world, mut engine) = serving(CLAIM, "");
    engine.stop();
    for (name, controller) in [("b", true), ("c", false)] {
        let uid = uid(&world.widget(name, "")).to_owned();
        let owner =
            format!("{{apiVersion: $GROUP/v1, kind: Widget, name: {name}, uid: {uid}, controller: {controller}}}");
        world.kubectl_apply(&format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}, ownerReferences: [{owner}]}},
              spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 2Gi}}}}}}}}"
        ));
    }
    let engine = world.run();
    for name in ["b", "c"] {
        world.ready(&format!("widget/{name}"));
        assert_eq!(world.get(&format!("claim/{name}"))["metadata"]["ownerReferences"], Value::Null);
    }
    engine.assert_quiet();
}

#[test]
fn a_claim_turns_retained_though_its_apply_is_refused() {
    let (world, engine) = serving(CLAIM, "policy: cascade");
    assert_controlled_by(&world.get("claim/a"), &world.get("widget/a"));
    world.widget("a", "policy: retain, size: 1Gi");
    world.stalled("widget/a", "Invalid", &["children.data"]);
    let metadata = world.wait("claim/a", "/metadata/ownerReferences", Value::Null)["metadata"].take();
    assert_eq!(metadata["annotations"]["bylaw.dev/delete"], "retain");
    engine.assert_quiet();
}

#[test]
fn an_orphan_deletion_keeps_children_elsewhere_though_the_collector_is_quicker_than_the_engine() {
    let world = World::new();
    world.add_namespace("other");
    let rule = edit(CONFIG, "data:", "metadata: {namespace: $NS-other}, data:");
    world.widget_rule(&edit(&rule, "  config:\n", "  config:\n    crossNamespace: true\n"));
    let proxy = world.proxy();
    let _engine = world.engine().through(&proxy).start();
    world.widget("a", "");
    world.ready("widget/a");
    proxy.inject(|call| call.is_write().then_some(Fault::Status(500)));
    world.delete_with("widget/a", "Orphan");
    // As the garbage collector would.
    world.patch("widget/a", "metadata: {finalizers: [bylaw.dev/$ID]}");
    proxy.heal();
    world.gone("widget/a");
    world.get("configmap/a@$NS-other");
}

#[test]
fn a_last_backup_that_waits_for_a_lookup_does_not_hold_up_a_deleted_namespace() {
    let world = World::for_deleting_a_namespace();
    world.add_namespace("doomed");
    world.widget_rule(LAST_JOB);
    let _engine = world.run();
    world.apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: a, namespace: $NS-doomed}}");
    world.ready("widget/a@$NS-doomed");
    world.delete("namespace/$NS-doomed");
    world.gone("widget/a@$NS-doomed");
}

#[test]
fn the_retained_last_backup_of_an_earlier_parent_does_not_pass_for_the_next_ones() {
    let (world, _engine) = serving(LAST_JOB, "");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: keys}}");
    world.delete("widget/a");
    world.gone("widget/a");
    let first = world.get("job/a");
    world.widget("a", "");
    world.ready("widget/a");
    world.delete("widget/a");
    world.stalled("widget/a", "FinalizeFailed", &["earlier parent"]);
    world.delete_with("job/a", "Background");
    world.gone("widget/a");
    assert_ne!(uid(&world.get("job/a")), uid(&first));
}

#[test]
fn what_depends_on_how_a_job_ended_stays_when_the_job_is_cleaned_up() {
    let after = "  then: {if: children.task.status.succeeded, template: {apiVersion: v1, kind: ConfigMap}}";
    let (world, engine) = serving(&[JOB, after].concat(), "");
    let child = world.appears("configmap/a");
    world.delete_with("job/a", "Background");
    engine.settle();
    world.survives("configmap/a", &child);
}

#[test]
fn a_paused_parent_that_left_the_selector_is_released_when_it_is_resumed() {
    let world = World::new();
    let watch = "watch: {apiVersion: v1, kind: ConfigMap, selector: $ID}";
    world.rule(
        "a.yaml",
        &format!("name: $ID\n{watch}\nchildren: {{a: {{template: {{apiVersion: v1, kind: Secret}}}}}}"),
    );
    let _engine = world.run();
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {$ID: x}}}");
    let child = world.appears("secret/a");
    world.patch("configmap/a", "metadata: {labels: null, annotations: {bylaw.dev/paused: 'true'}}");
    world.survives("secret/a", &child);
    world.patch("configmap/a", "metadata: {annotations: {bylaw.dev/paused: null}}");
    world.gone("secret/a");
}

#[test]
fn a_rule_that_gives_up_its_crd_reads_its_new_record_and_not_the_one_left_in_the_status() {
    let (world, engine) = serving(CONFIG, "");
    engine.reload(|| world.widget_rule(&CONFIG[CONFIG.find("children:").unwrap()..]));
    world.widget("a", "text: later");
    world.wait("configmap/a", "/data/text", "later");
    let writes = engine.writes_after(|| drop(world.patch("widget/a", "metadata: {annotations: {poke: once}}")));
    assert!(writes.is_empty(), "{writes:#?}");
}
