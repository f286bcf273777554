//! A chart's hooks run once for a revision, in order, and go only by their policies.

use bylaw::sandbox::{FAILING_IMAGE, NEVER_READY_IMAGE};

use crate::charts::{chart_rule, serving_chart};
use crate::harness::*;

const KINDS: &str = "kinds: [ConfigMap, Job.batch, PersistentVolumeClaim]";
const MAIN: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: main}, data: {text: {{ .Values.text | default \"one\" }} }}\n";

/// A Job whose image the values can give under its name.
fn hook(name: &str, annotations: &str) -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata: {{name: {name}, annotations: {{{annotations}}}}}
spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: {{{{ .Values.{name} | default \"task\" }}}} }}]}}}}, backoffLimit: 0}}
"
    )
}

/// The Jobs and ConfigMaps that the engine has created, in order.
fn created(engine: &Engine) -> String {
    let writes =
        engine.user.writes().into_iter().filter(|it| it.code == 201 && matches!(&*it.resource, "jobs" | "configmaps"));
    writes.map(|it| it.name).collect::<Vec<_>>().join(" ")
}

#[test]
fn they_run_by_weight_around_the_objects_and_not_for_a_repair_a_restart_or_a_restore() {
    let documents = [
        MAIN.into(),
        hook("second", "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '10'"),
        hook("first", "helm.sh/hook: pre-install, helm.sh/hook-weight: '9', helm.sh/hook-delete-policy: hook-succeeded"),
        hook("last", "helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: hook-succeeded"),
        hook("trial", "helm.sh/hook: test"),
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n".into(),
    ];
    let (world, mut engine) = serving_chart(KINDS, &documents.each_ref().map(String::as_str), "");
    engine.settle();
    assert_eq!(created(&engine), "first second main last");
    ["job/first", "job/last"].into_iter().for_each(|job| world.gone(job));
    let (job, claim) = (world.get("job/second"), world.get("claim/data"));

    world.widget("a", "text: two");
    world.replaced("job/second", &job);
    world.ready("widget/a");
    world.delete("job/second");
    world.delete("configmap/main");
    world.wait("configmap/main", "/data/text", "two");
    engine.settle();
    assert_eq!(created(&engine), "first second main last second last main");
    world.survives("claim/data", &claim);

    engine.stop();
    world.patch("widget/a/status", "status: null");
    let engine = world.run();
    world.ready("widget/a");
    engine.settle();
    assert_eq!(created(&engine), "");
}

#[test]
fn one_that_runs_or_has_failed_holds_the_objects_back_across_a_kill_until_the_values_change() {
    let migrate =
        hook("migrate", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: 'before-hook-creation,hook-failed'");
    let (world, engine) = serving_chart(KINDS, &[MAIN, &migrate], "");
    let main = world.get("configmap/main");
    world.widget("a", &format!("text: two, migrate: {NEVER_READY_IMAGE}"));
    world.reconciling("widget/a", "Progressing", &["the hook Job migrate to end"]);
    let job = world.get("job/migrate");
    drop(engine);
    let engine = world.run();
    engine.settle();
    world.survives("job/migrate", &job);

    world.widget("a", &format!("text: two, migrate: {FAILING_IMAGE}"));
    world.reconciling("widget/a", "Progressing", &["migrate of the last revision"]);
    world.survives("job/migrate", &job);
    world.delete("job/migrate");
    world.stalled("widget/a", "ChildFailed", &["the hook Job migrate has failed"]);
    world.gone("job/migrate");
    engine.assert_quiet();
    assert_eq!(created(&engine), "migrate");
    world.untouched("configmap/main", &main);
    world.widget("a", "text: two");
    world.wait("configmap/main", "/data/text", "two");
    world.ready("widget/a");
}

#[test]
fn delete_hooks_hold_the_parent_and_the_objects_go_between_them_unless_they_are_orphaned() {
    let world = World::new();
    let (before, after) = (hook("before", "helm.sh/hook: pre-delete"), hook("after", "helm.sh/hook: post-delete"));
    chart_rule(&world, KINDS, &[MAIN, &before, &after]);
    let engine = world.run();
    world.widget("a", &format!("after: {NEVER_READY_IMAGE}"));
    world.ready("widget/a");
    world.delete("widget/a");
    world.reconciling("widget/a", "Finalizing", &["the hook Job after"]);
    world.gone("configmap/main");
    assert_eq!(created(&engine), "main before after");
    world.widget("a", "");
    world.reconciling("widget/a", "Finalizing", &["after of the last revision"]);
    world.delete("job/after");
    world.gone("widget/a");

    world.collected("job/before");
    world.widget("b", "");
    world.ready("widget/b");
    let main = world.get("configmap/main");
    world.delete_with("widget/b", "Orphan");
    world.collected("widget/b");
    world.survives("configmap/main", &main);
    assert_eq!(created(&engine), "main before after after main");
}

#[test]
fn a_change_during_the_last_hook_of_an_install_is_an_upgrade_after_which_that_hook_still_runs() {
    let world = World::new();
    let (seed, migrate) = (hook("seed", "helm.sh/hook: post-install"), hook("migrate", "helm.sh/hook: pre-upgrade"));
    chart_rule(
        &world,
        KINDS,
        &[MAIN, &seed, &migrate, &hook("extra", "helm.sh/hook: {{ .Values.event | default \"test\" }}")],
    );
    let engine = world.run();
    world.widget("a", &format!("seed: {FAILING_IMAGE}"));
    world.stalled("widget/a", "ChildFailed", &["the hook Job seed"]);
    world.widget("a", "text: two");
    world.ready("widget/a");
    assert_eq!(created(&engine), "main seed migrate seed");
    world.widget("a", "event: pre-delete");
    world.stalled("widget/a", "RenderFailed", &["`finalize: {}`"]);
}
