//! A `once` Job never runs twice on a guess, and nothing that a parent's author writes passes for its end.

use crate::fixtures::*;
use crate::harness::*;
use bylaw::sandbox::{FAILING_IMAGE, NEVER_READY_IMAGE};

fn once() -> String {
    edit(JOB, "recreate", "once") + "  next: {after: [task], template: {apiVersion: v1, kind: ConfigMap}}\n"
}

fn started(image: &str, rule: &str) -> (World, Engine, Value) {
    let world = World::new();
    world.widget_rule(rule);
    let engine = world.run();
    world.widget("a", &format!("image: {image}"));
    let job = world.appears("job/a");
    world.wait("widget/a", "/status/observedGeneration", 1);
    (world, engine, job)
}

#[test]
fn a_job_whose_end_nobody_saw_runs_again_only_on_a_persons_word_and_only_once() {
    let (world, mut engine, _) = started(NEVER_READY_IMAGE, &once());
    for _ in 0..2 {
        engine.settle();
        engine.stop();
        world.delete("job/a");
        engine = world.run();
        let parent = world.stalled("widget/a", "JobEndUnseen", &["children.task", "bylaw.dev/rerun="]);
        assert!(world.find("job/a").is_none());
        let token = &condition(&parent, "Ready")["message"].as_str().unwrap().split_once("rerun=").unwrap().1[..8];
        world.patch("widget/a", &format!("metadata: {{annotations: {{bylaw.dev/rerun: '{token}'}}}}"));
        world.appears("job/a");
    }
}

#[test]
fn a_job_that_is_seen_to_go_unfinished_or_was_seen_to_fail_runs_again() {
    let (world, _engine, job) = started(NEVER_READY_IMAGE, &once());
    world.delete("job/a");
    world.replaced("job/a", &job);

    let (world, mut engine, job) = started(FAILING_IMAGE, &once());
    world.stalled("widget/a", "ChildFailed", &[]);
    engine.stop();
    world.delete("job/a");
    let _engine = world.run();
    world.replaced("job/a", &job);
}

#[test]
fn a_job_that_cleans_itself_up_is_not_started_before_the_record_says_so() {
    let world = World::new();
    world.widget_rule(&edit(&once(), "backoffLimit: 0", "ttlSecondsAfterFinished: 0"));
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).start();
    proxy.inject(|call| call.is_about("status").then_some(Fault::Status(500)));
    world.widget("a", "");
    until("a refused status", || proxy.injected().len() > 2);
    assert!(engine.writes_to("jobs").is_empty());
    proxy.heal();
    world.ready("widget/a");
    assert_eq!(engine.writes_to("jobs").len(), 1);
}

#[test]
fn with_the_record_lost_a_later_child_shows_that_the_job_has_run() {
    let (world, mut engine) = serving(&once(), "");
    engine.stop();
    world.delete("job/a");
    world.patch("widget/a/status", "status: null");
    let _engine = world.run();
    world.stalled("widget/a", "JobEndUnseen", &[]);
    assert!(world.find("job/a").is_none());
}

#[test]
fn a_record_in_an_annotation_does_not_pass_for_a_finished_job() {
    let (world, _engine, _) = started(NEVER_READY_IMAGE, &once());
    for name in ["a", "b"] {
        let entry = json!({"id": "task", "apiVersion": "batch/v1", "kind": "Job", "namespace": world.id, "name": name, "finished": {"job": ""}});
        let record = json!({"version": 1, "rule": world.id, "children": [entry]}).to_string();
        let metadata = json!({"name": name, "annotations": {"record.bylaw.dev/$ID": record}});
        let spec = json!({"image": NEVER_READY_IMAGE});
        world.apply(
            &json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": metadata, "spec": spec}).to_string(),
        );
        world.wait(&format!("widget/{name}"), "/metadata/annotations", Value::Null);
        world.reconciling(&format!("widget/{name}"), "Progressing", &["it has not finished"]);
        assert!(world.find(&format!("configmap/{name}")).is_none());
    }
}

#[test]
fn a_job_that_went_while_its_watch_was_broken_does_not_run_again() {
    let world = World::new();
    world.widget_rule(&once());
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).start();
    world.widget("a", &format!("image: {NEVER_READY_IMAGE}"));
    world.appears("job/a");
    engine.settle();
    proxy.inject(|call| (call.is_watch() && call.is_about("jobs")).then_some(Fault::Status(410)));
    proxy.hold(|call| call.is_about("jobs"));
    world.delete("job/a");
    proxy.cut();
    proxy.hold(|_| false);
    world.stalled("widget/a", "JobEndUnseen", &[]);
}
