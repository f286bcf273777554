//! When a child is written: `after`, `ready`, reading other children, `once`, `recreate` and finished Jobs.

use crate::fixtures::*;
use crate::harness::*;
use bylaw::sandbox::NEVER_READY_IMAGE;

const AFTER_WEB: &str = r#"
  next:
    after: [web]
    template: {apiVersion: v1, kind: ConfigMap, data: {image: "{{ spec.image }}"}}
"#;

#[test]
fn a_child_waits_for_the_one_before_it_and_stays_when_that_turns_unready() {
    let world = World::new();
    world.widget_rule(&[WEB, AFTER_WEB].concat());
    let _engine = world.run();
    world.widget("a", &format!("image: {NEVER_READY_IMAGE}"));
    world.reconciling("widget/a", "Waiting|Progressing", &["web"]);
    world.stays_absent("configmap/a");

    world.widget("a", "image: first");
    world.ready("widget/a");
    let next = world.wait("configmap/a", "/data/image", "first");

    // The old pods are still ready, but not the Deployment as it is now rendered.
    world.widget("a", &format!("image: {NEVER_READY_IMAGE}-again"));
    world.reconciling("widget/a", "Waiting|Progressing", &["web"]);
    world.untouched("configmap/a", &next);
}

#[test]
fn a_child_that_is_not_wanted_satisfies_after() {
    let (world, _engine) = serving(&[&edit(WEB, "  web:\n", "  web:\n    if: spec.flag\n"), AFTER_WEB].concat(), "");
    world.get("configmap/a");
    assert!(world.find("deployment/a").is_none());
}

#[test]
fn a_ready_expression_replaces_the_built_in_health_check() {
    let world = World::new();
    let gate = edit(CONFIG, "  config:\n", "  config:\n    ready: self.data.approved == 'yes'\n");
    world.widget_rule(&[gate, edit(EXTRA, "if: spec.extra", "after: [config]")].concat());
    let _engine = world.run();
    world.widget("a", "");
    world.reconciling("widget/a", "Waiting|Progressing", &["config"]);
    assert!(world.find("configmap/a-extra").is_none());
    world.patch("configmap/a", "data: {approved: 'yes'}");
    world.ready("widget/a");
    world.get("configmap/a-extra");
}

#[test]
fn a_child_follows_a_value_that_the_server_gave_another() {
    let reader = r#"  address: {template: {apiVersion: v1, kind: ConfigMap, data: {uid: "{{ children.service.metadata.uid }}"}}}"#;
    let (world, _engine) = serving(&[WEB, reader].concat(), "size: 0");
    let service = world.get("service/a");
    assert_eq!(world.get("configmap/a")["data"]["uid"], uid(&service));
    world.delete("service/a");
    world.wait("configmap/a", "/data/uid", uid(&world.replaced("service/a", &service)));
}

#[test]
fn a_child_made_once_is_left_alone_but_returns_when_deleted() {
    let (world, _engine) = serving(&edit(CONFIG, "  config:\n", "  config:\n    update: once\n"), "text: first");
    let edited = world.patch("configmap/a", "data: {text: theirs}");
    world.widget("a", "text: second");
    world.ready("widget/a");
    world.untouched("configmap/a", &edited);
    world.delete("configmap/a");
    assert_eq!(world.replaced("configmap/a", &edited)["data"]["text"], "second");
}

#[test]
fn a_change_to_an_immutable_field_is_an_error_unless_the_child_is_recreated() {
    let frozen = edit(CONFIG, "data:", "immutable: true, data:");
    let (world, _engine) = serving(&frozen, "text: first");
    let first = world.get("configmap/a");
    world.widget("a", "text: second");
    world.stalled("widget/a", "Invalid", &["children.config", "immutable"]);
    assert_eq!(world.get("configmap/a"), first);

    world.widget_rule(&edit(&frozen, "  config:\n", "  config:\n    update: recreate\n"));
    assert_eq!(world.replaced("configmap/a", &first)["data"]["text"], "second");
    world.ready("widget/a");
}

#[test]
fn a_recreated_child_is_not_deleted_for_a_change_that_can_be_applied_or_is_invalid() {
    let rule = edit(WEB, "  web:\n", "  web:\n    update: recreate\n");
    let (world, engine) = serving(&rule, "size: 0");
    let first = world.get("deployment/a");
    world.widget("a", "size: 1");
    world.ready("widget/a");
    world.widget("a", "size: -1");
    world.stalled("widget/a", "Invalid", &["children.web", "replicas"]);
    world.survives("deployment/a", &first);
    assert!(engine.user.writes().iter().all(|write| write.verb != "delete"));
}

#[test]
fn a_finished_job_that_was_cleaned_up_runs_again_only_when_it_changes() {
    let (world, mut engine) = serving(JOB, "image: first");
    let first = world.get("job/a");
    world.widget("a", "image: second");
    world.replaced("job/a", &first);
    world.ready("widget/a");

    world.delete("job/a");
    world.stays_absent("job/a");
    engine.stop();
    let _engine = world.run();
    world.stays_absent("job/a");
    world.ready("widget/a");

    world.widget("a", "image: third");
    world.wait("job/a", "/spec/template/spec/containers/0/image", "third");
}

#[test]
fn a_job_deleted_before_it_finishes_is_made_again() {
    let world = World::new();
    world.widget_rule(JOB);
    let _engine = world.run();
    world.widget("a", &format!("image: {NEVER_READY_IMAGE}"));
    let job = world.appears("job/a");
    world.delete("job/a");
    world.replaced("job/a", &job);
}
