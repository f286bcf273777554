//! Wake-ups, expiry and rotation on the real clock.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::fixtures::*;
use crate::harness::*;

const TIMED: &str = r#"
crd: {spec: {due: string, until: string}}
expire: "{{ spec.until }}"
children:
  config: {template: {apiVersion: v1, kind: ConfigMap, data: {due: "{{ spec.due is past }}"}}}
"#;

fn in_seconds(seconds: i64) -> Timestamp {
    format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds)).parse().unwrap()
}

#[test]
fn a_parent_is_woken_at_its_moment_and_costs_nothing_before() {
    let (world, engine) = serving(TIMED, "due: '2999-01-01T00:00:00Z'");
    engine.assert_quiet();
    assert!(succeed(&mut world.bylaw("status widget.$GROUP/a -n $NS")).contains("wakes at 2999-01-01T00:00:00Z"));
    let json: Value =
        serde_json::from_str(&succeed(&mut world.bylaw("status widget.$GROUP/a -n $NS -o json"))).unwrap();
    assert_eq!(json["parents"][0]["wakesAt"], "2999-01-01T00:00:00Z");

    let (due, until) = (in_seconds(3), in_seconds(6));
    world.patch("widget/a", &format!("spec: {{due: '{due}'}}"));
    world.wait("configmap/a", "/data/due", "true");
    assert!(Timestamp::now() >= due);
    world.patch("widget/a", &format!("spec: {{until: '{until}'}}"));
    world.gone("widget/a");
    assert!(Timestamp::now() >= until);
    engine.wait_for_log(&format!("expired at {until}, and is deleted"));
    until_event(&world, "Expired");
}

fn until_event(world: &World, reason: &str) {
    until("the Event", || world.list("event").iter().any(|it| it["reason"] == reason && it["type"] == "Normal"));
}

#[test]
fn what_fell_due_while_the_engine_was_down_happens_once_at_the_start_and_diff_foretells_it() {
    let (world, mut engine) = serving(TIMED, "due: '2999-01-01T00:00:00Z'");
    engine.stop();
    world.patch("widget/a", "spec: {due: '2020-01-01T00:00:00Z'}");
    world.widget("old", "until: '2020-01-01T00:00:00Z'");
    let wrong = world.widget("wrong", "until: yesterday");
    let diff = String::from_utf8(world.bylaw("diff -n $NS").output().unwrap().stdout).unwrap();
    assert!(diff.contains(&world.fill("- expire Widget $NS/old")), "{diff}");

    let engine = world.run();
    world.gone("widget/old");
    world.wait("configmap/a", "/data/due", "true");
    world.stalled("widget/wrong", "RenderFailed", &["expire: it is not a moment"]);
    world.survives("widget/wrong", &wrong);
    engine.assert_quiet();
    assert_eq!(engine.logged("and is deleted"), 1);
    assert!(engine.writes_to("configmaps").iter().all(|write| write.name != "old"));
}

#[test]
fn a_parent_with_a_field_that_the_rule_does_not_know_does_not_expire() {
    let (world, mut engine) = serving(&edit(TIMED, "due: string", "due: string, renamed: string"), "renamed: x");
    engine.stop();
    world.widget_rule(&edit(TIMED, "spec.until", "spec.until | default(metadata.creationTimestamp)"));
    let _engine = world.engine().args("--skip-crds").start();
    world.stalled("widget/a", "RenderFailed", &["expire", "`renamed`"]);
}

#[test]
fn a_moment_from_a_secret_wakes_the_parent_and_is_not_shown() {
    let rule = r#"
crd: {}
lookups: {lease: {apiVersion: v1, kind: Secret, name: lease, optional: true}}
conditions: {Over: {when: "lookups.lease.data.until | b64decode is past"}}
"#;
    let (world, _engine) = serving(rule, "");
    let until = in_seconds(3);
    world.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: lease}}, stringData: {{until: '{until}'}}}}"
    ));
    world.wait_for("widget/a", "to be over", |it| {
        assert_eq!(recorded(it)["wake"], Value::Null);
        condition(it, "Over")["status"] == "True"
    });
}

#[test]
fn a_rotation_is_one_write_and_waits_for_readers_across_a_kill_and_a_lost_record() {
    let rule = r#"
crd: {spec: {serial: integer, image: string | default="web"}}
children:
  login:
    generate: {password: {rotate: "{{ spec.serial }}"}}
    template: {apiVersion: v1, kind: Secret}
  user:
    after: [login]
    update: recreate
    template:
      apiVersion: batch/v1
      kind: Job
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "{{ spec.image }}"}]}}}
"#;
    let (world, engine) = serving(rule, "serial: 1");
    let first = world.get("secret/a")["data"]["password"].take();
    let change = format!("spec: {{serial: 2, image: {}}}", bylaw::sandbox::NEVER_READY_IMAGE);
    let writes = engine.writes_after(|| drop(world.patch("widget/a", &change)));
    assert_eq!(writes.iter().filter(|write| write.resource == "secrets").count(), 1);
    let second = world.wait("secret/a", "/data/password.previous", first.clone());
    assert_ne!(second["data"]["password"], first);
    until_event(&world, "Rotated");

    drop(engine);
    world.patch("widget/a/status", "status: {bylaw: null}");
    world.patch("widget/a", "spec: {serial: 3}");
    let engine = world.run();
    world.reconciling("widget/a", "Progressing|Waiting", &["waiting to rotate password until children.user"]);
    assert_eq!(world.get("secret/a")["data"], second["data"]);
    world.patch("widget/a", "spec: {image: web}");
    world.wait("secret/a", "/data/password.previous", second["data"]["password"].clone());
    world.ready("widget/a");

    let third = world.get("secret/a")["data"].take();
    engine.reload(|| world.widget_rule(&edit(rule, r#"rotate: "{{ spec.serial }}""#, "")));
    world.wait("secret/a", "/metadata/annotations/bylaw.dev~1rotated", Value::Null);
    assert_eq!(world.get("secret/a")["data"], third);
}

#[test]
fn a_preview_sleeps_and_expires_with_its_namespace_on_its_derived_permissions() {
    let world = World::for_deleting_a_namespace();
    let mut pod = world.install("examples/preview/rule.yaml", "");
    world.kubectl_apply(&std::fs::read_to_string(repository("examples/preview/pr-42.yaml")).unwrap());
    let patch =
        |spec: &str| succeed(world.kubectl_command("patch preview pr-42 --type=merge -p").arg(format!("spec: {spec}")));
    for (start, stop, replicas) in [("* * * * *", "0 0 29 2 *", 1), ("0 0 29 2 *", "* * * * *", 0)] {
        patch(&format!("{{hours: {{start: '{start}', stop: '{stop}'}}}}"));
        world.wait("deployment/app@preview-pr-42", "/spec/replicas", replicas);
    }
    patch("{ttl: 1s}");
    world.collected("namespace/preview-pr-42");
    pod.assert_never_forbidden();
}
