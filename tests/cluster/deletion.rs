//! What happens when a parent is deleted: nothing is fought over, nothing hangs, and data is kept.

use crate::fixtures::*;
use crate::harness::*;
use bylaw::sandbox::{FAILING_IMAGE, NEVER_READY_IMAGE};

const CLUSTER_ROLE: &str = r#"
  role:
    crossNamespace: true
    template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ID}}
"#;

/// To append to [`CONFIG`]: a last Job, whose image is `spec.text`.
const BACKUP: &str = r#"
finalize:
  children:
    backup:
      after: [config]
      template:
        apiVersion: batch/v1
        kind: Job
        spec:
          backoffLimit: 0
          template: {spec: {restartPolicy: Never, containers: [{name: main, image: "{{ spec.text }}"}]}}
"#;

const IN_DOOMED_NAMESPACE: &str = "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: a, namespace: $NS-doomed}}";

#[test]
fn children_are_not_fought_over_under_orphan_or_foreground_deletion() {
    let (world, engine) = serving(CONFIG, "");
    world.widget("b", "");
    world.ready("widget/b");
    let orphan = world.get("configmap/a");
    let writes = engine.writes_after(|| {
        world.kubectl("delete widget.$GROUP/a --cascade=orphan --wait=false");
        world.kubectl("delete widget.$GROUP/b --cascade=foreground --wait=false");
        ["widget/a", "widget/b", "configmap/b"].into_iter().for_each(|object| world.collected(object));
    });
    assert!(writes.iter().all(|write| write.resource != "configmaps"), "{writes:#?}");
    world.survives("configmap/a", &orphan);
    assert!(world.get("configmap/a")["metadata"]["ownerReferences"].is_null());

    let parent = world.widget("a", "");
    assert_eq!(uid(&world.wait("configmap/a", "/metadata/ownerReferences/0/uid", uid(&parent))), uid(&orphan));
}

#[test]
fn no_child_is_made_again_when_its_deletion_is_seen_before_its_parents() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).start();
    assert_serves(&world, "hello");
    engine.settle();

    proxy.hold(|call| call.is_watch() && call.is_about("widgets"));
    world.delete("widget/a");
    // In place of the garbage collector, unless that is quicker.
    let _ = world.send(http::Method::DELETE, &world.path("configmap/a"), "application/json", &Value::Null);
    world.stays_absent("configmap/a");
    proxy.heal();
    engine.assert_quiet();
    assert_eq!(engine.writes_to("configmaps").len(), 1);
}

#[test]
fn a_child_that_cannot_carry_an_owner_reference_is_deleted_through_a_finalizer() {
    let (world, mut engine) = serving(&[CONFIG, CLUSTER_ROLE].concat(), "");
    assert_eq!(world.get("widget/a")["metadata"]["finalizers"], world.parse("[bylaw.dev/$ID]"));
    assert!(world.get("clusterrole/$ID")["metadata"]["ownerReferences"].is_null());
    engine.stop();
    world.delete("widget/a");
    let _engine = world.run();
    world.gone("widget/a");
    assert!(world.find("clusterrole/$ID").is_none());
}

#[test]
fn the_finalizer_goes_with_the_last_child_that_needs_it() {
    let role = edit(CLUSTER_ROLE, "  role:\n", "  role:\n    if: spec.extra\n");
    let (world, _engine) = serving(&[CONFIG, &role].concat(), "extra: true");
    world.widget("a", "extra: false");
    world.gone("clusterrole/$ID");
    world.wait("widget/a", "/metadata/finalizers", Value::Null);
}

#[test]
fn a_paused_parent_is_not_held_for_a_child_that_is_retained() {
    let role = edit(CLUSTER_ROLE, "  role:\n", "  role:\n    delete: retain\n");
    let (world, _engine) = serving(&[CONFIG, &role, "\nfinalize: {}"].concat(), "");
    world.patch("widget/a", "metadata: {annotations: {bylaw.dev/paused: 'true'}}");
    world.delete("widget/a");
    world.gone("widget/a");
    world.get("clusterrole/$ID");
}

#[test]
fn a_deleted_namespace_takes_cluster_scoped_children_along_and_skips_the_last_backup() {
    let world = World::for_deleting_a_namespace();
    world.add_namespace("doomed");
    world.widget_rule(&[CONFIG, CLUSTER_ROLE, BACKUP].concat());
    let _engine = world.run();
    world.apply(IN_DOOMED_NAMESPACE);
    world.ready("widget/a@$NS-doomed");
    world.get("clusterrole/$ID");
    world.delete("namespace/$NS-doomed");
    world.gone("clusterrole/$ID");
    world.gone("namespace/$NS-doomed");
}

#[test]
fn a_removed_rule_deletes_nothing_and_releases_its_parents() {
    let (world, engine) = serving(&[CONFIG, CLUSTER_ROLE, "finalize: {}"].concat(), "");
    let (config, role) = (world.get("configmap/a"), world.get("clusterrole/$ID"));
    engine.after_logging("rule removed", || std::fs::remove_file(world.rules().join("widget.yaml")).unwrap());
    world.untouched("configmap/a", &config);
    world.delete("widget/a");
    world.gone("widget/a");
    assert_eq!(world.get("clusterrole/$ID"), role);
    world.get("crd/widgets.$GROUP");
}

#[test]
fn a_claim_and_a_generated_password_survive_their_parent_and_are_used_again() {
    let rule = r#"
crd: {}
children:
  data:
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  password:
    generate: {password: {length: 20}}
    template: {apiVersion: v1, kind: Secret}
  config: {template: {apiVersion: v1, kind: ConfigMap}}"#;
    let (world, _engine) = serving(rule, "");
    let (claim, secret) = (world.get("claim/a"), world.get("secret/a"));
    world.delete("widget/a");
    world.collected("configmap/a");
    world.survives("claim/a", &claim);

    world.widget("a", "");
    world.ready("widget/a");
    assert_eq!(uid(&world.get("claim/a")), uid(&claim));
    assert!(secret["data"]["password"].is_string());
    assert_eq!(world.get("secret/a")["data"], secret["data"]);
}

#[test]
fn retention_follows_the_parents_choice_and_a_retained_child_is_not_pruned() {
    let policy = "if: spec.extra\n    delete: \"{{ 'retain' if spec.text == 'keep' else 'cascade' }}\"";
    let (world, _engine) = serving(&[CONFIG, &edit(EXTRA, "if: spec.extra", policy)].concat(), "extra: true");
    let child = world.get("configmap/a-extra");
    assert_controlled_by(&child, &world.get("widget/a"));
    world.widget("a", "extra: true, text: keep");
    world.wait("configmap/a-extra", "/metadata/ownerReferences", Value::Null);
    assert_serves(&world, "keep");
    world.survives("configmap/a-extra", &child);

    world.widget("a", "extra: true");
    world.wait("configmap/a-extra", "/metadata/ownerReferences/0/name", "a");
    world.widget("a", "extra: false");
    world.gone("configmap/a-extra");
}

#[test]
fn a_deleted_parent_is_held_with_its_children_until_its_last_backup_is_done() {
    let (world, mut engine) = serving(&[CONFIG, BACKUP].concat(), &format!("text: {NEVER_READY_IMAGE}"));
    assert!(world.find("job/a").is_none());
    let config = world.get("configmap/a");
    world.delete("widget/a");
    world.reconciling("widget/a", "Finalizing", &["backup"]);
    world.warned("widget/a", "Deleting", &[]);
    let job = world.appears("job/a");

    engine.stop();
    let engine = world.run();
    world.survives("job/a", &job);
    assert_eq!(world.get("configmap/a"), config);
    set_pod_images(&world, "done");
    world.gone("widget/a");
    assert!(engine.writes_to("jobs").is_empty() && engine.writes_to("configmaps").is_empty());
}

#[test]
fn a_failed_last_backup_holds_the_parent_until_its_timeout() {
    let rule = [CONFIG, BACKUP].concat();
    let (world, _engine) = serving(&rule, &format!("text: {FAILING_IMAGE}"));
    world.delete("widget/a");
    world.stalled("widget/a", "FinalizeFailed", &["backup"]);
    world.warned("widget/a", "FinalizeFailed", &["backup"]);
    stays("the parent is held", || world.find("widget/a").is_some());

    world.widget_rule(&edit(&rule, "finalize:\n", "finalize:\n  timeout: 1s\n"));
    world.gone("widget/a");
    world.warned("widget/a", "FinalizeTimedOut", &[]);
}

#[test]
fn a_last_backup_that_never_ends_is_given_up_at_its_timeout() {
    let rule = [CONFIG, &edit(BACKUP, "finalize:\n", "finalize:\n  timeout: 3s\n")].concat();
    let (world, _engine) = serving(&rule, &format!("text: {NEVER_READY_IMAGE}"));
    world.delete("widget/a");
    world.gone("widget/a");
    world.warned("widget/a", "FinalizeTimedOut", &[]);
}

#[test]
fn foreground_deletion_skips_the_last_backup_with_an_event() {
    let (world, engine) = serving(&[CONFIG, BACKUP].concat(), "");
    world.delete_with("widget/a", "Foreground");
    world.warned("widget/a", "FinalizeSkipped", &[]);
    until("the parent to be released", || {
        world.find("widget/a").is_none_or(|parent| parent["metadata"]["finalizers"] == json!(["foregroundDeletion"]))
    });
    assert!(engine.writes_to("jobs").is_empty());
}
