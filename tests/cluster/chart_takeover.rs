//! Taking over a release that a real `helm install` made.

use std::process::Command;

use crate::charts::{LOGIN, chart_rule};
use crate::fixtures::assert_controlled_by;
use crate::harness::*;

const KINDS: &str = "kinds: [ConfigMap, Secret, Deployment.apps, Job.batch], adopt: true";
const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  minReadySeconds: {{ .Values.seconds }}
  selector: {matchLabels: {managed-by: {{ .Release.Service }} }}
  template:
    metadata:
      labels: {managed-by: {{ .Release.Service }} }
      annotations: {sum: {{ randAlpha 8 | sha256sum | quote }}, at: {{ now | unixEpoch | quote }} }
    spec: {containers: [{name: web, image: web, env: [{name: TOKEN, value: {{ randAlpha 12 }} }]}]}
";
const HOOK: &str = "apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: task}]}}}
";

fn helm(world: &World, arguments: &str) -> Command {
    let mut command = helm_command();
    command
        .current_dir(world.rules())
        .env("KUBECONFIG", world.sandbox.kubeconfig())
        .env("HELM_CACHE_HOME", &world.folder);
    command.args(["--namespace", &world.id]).args(arguments.split(' '));
    command
}

#[test]
fn no_pod_restarts_no_password_changes_no_hook_runs_and_helm_can_no_longer_uninstall_it() {
    let world = World::new();
    chart_rule(&world, KINDS, &[LOGIN, WEB, HOOK, "{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}\n"]);
    succeed(&mut helm(&world, "install a ./chart --set seconds=0"));
    let (web, secret, job) = (world.rolled_out("deployment/a"), world.get("secret/a"), world.get("job/migrate"));
    let is_unchanged = || {
        let now = world.get("deployment/a");
        assert_eq!((uid(&now), &now["spec"]["template"]), (uid(&web), &web["spec"]["template"]));
        assert_eq!(world.get("secret/a")["data"], secret["data"]);
    };
    chart_rule(&world, KINDS, &[LOGIN, WEB, HOOK]);
    let mut engine = world.run();
    world.widget("a", "seconds: 0");
    world.ready("widget/a");
    world.warned("widget/a", "ReleaseAdopted", &["ConfigMap dropped"]);
    is_unchanged();
    assert_controlled_by(&world.get("deployment/a"), &world.get("widget/a"));
    assert!(!helm(&world, "uninstall a").output().unwrap().status.success());
    for (reference, object) in
        [("job/migrate", &job), ("deployment/a", &web), ("configmap/dropped", &world.get("configmap/dropped"))]
    {
        world.survives(reference, object);
    }

    engine.stop();
    let engine = world.run();
    engine.settle();
    assert!(engine.user.writes().is_empty());
    world.widget("a", "seconds: 1");
    world.replaced("job/migrate", &job);
    let upgraded = world.wait("deployment/a", "/spec/minReadySeconds", 1);
    let (before, after) = (&web["spec"]["template"], &upgraded["spec"]["template"]);
    assert_eq!(
        (&after["spec"], &after["metadata"]["annotations"]["sum"]),
        (&before["spec"], &before["metadata"]["annotations"]["sum"])
    );
    assert_eq!(world.get("secret/a")["data"], secret["data"]);
}

#[test]
fn a_release_of_another_chart_and_an_object_of_another_release_are_left_alone() {
    let world = World::new();
    let config =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.name }} }, data: {of: {{ .Release.Name }} }}\n";
    chart_rule(&world, KINDS, &[config]);
    succeed(&mut helm(&world, "install theirs ./chart --set name=shared"));
    world.rule("chart/Chart.yaml", "{apiVersion: v2, name: another, version: 1.0.0}");
    let (_engine, shared) = (world.run(), world.get("configmap/shared"));
    world.widget("theirs", "name: shared");
    world.stalled("widget/theirs", "Conflict", &["of the chart ours"]);
    world.widget("b", "name: shared");
    world.stalled("widget/b", "Conflict", &["ConfigMap $NS/shared exists"]);
    world.untouched("configmap/shared", &shared);
    succeed(&mut helm(&world, "uninstall theirs"));
}
