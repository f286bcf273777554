//! The local control plane and the harness's proxy, with no engine.

use crate::harness::*;
use bylaw::sandbox::{FAILING_IMAGE, NEVER_READY_IMAGE, NODE_NAME};
use std::net::TcpStream;

fn workload(kind: &str, name: &str, image: &str) -> String {
    let pod = format!("metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: c, image: {image}}}]");
    let (version, spec) = match kind {
        "Job" => ("batch/v1", format!("backoffLimit: 0, template: {{{pod}, restartPolicy: Never}}}}")),
        _ => ("apps/v1", format!("selector: {{matchLabels: {{app: {name}}}}}, template: {{{pod}}}}}")),
    };
    format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

#[test]
fn the_stand_in_node_runs_pods_finishes_jobs_and_binds_claims() {
    let world = World::new();
    world.apply(&workload("Deployment", "stuck", NEVER_READY_IMAGE));
    for kind in ["Deployment", "DaemonSet", "StatefulSet", "Job"] {
        world.apply(&workload(kind, &kind.to_lowercase(), "any"));
    }
    world.apply(&workload("Job", "failing", FAILING_IMAGE));
    world.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    world.wait("deployment/deployment", "/status/availableReplicas", 1);
    world.wait("daemonset/daemonset", "/status/numberAvailable", 1);
    world.wait_for("job/job", "to complete", |job| condition(job, "Complete")["status"] == "True");
    world.wait_for("job/failing", "to fail", |job| condition(job, "Failed")["status"] == "True");
    world.wait("claim/data", "/status/phase", "Bound");
    world.wait("statefulset/statefulset", "/status/readyReplicas", 1);
    assert!(world.wait("deployment/stuck", "/status/replicas", 1)["status"]["readyReplicas"].is_null());

    let pod = world.wait("pod/statefulset-0", "/spec/nodeName", NODE_NAME);
    world.delete("pod/statefulset-0");
    world.replaced("pod/statefulset-0", &pod);
}

#[test]
fn a_sandbox_keeps_its_data_through_a_restart_and_leaves_nothing_when_dropped() {
    let world = World::bare();
    let kept = world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}");
    world.sandbox.restart_api_server().unwrap();
    assert_eq!(world.get("configmap/kept"), kept);

    let (folder, url) = (world.sandbox.folder().to_owned(), world.sandbox.url());
    drop(world);
    assert!(!folder.exists());
    assert!(TcpStream::connect(url.trim_start_matches("https://")).is_err());
}

#[test]
fn a_user_has_only_the_access_given_and_its_requests_are_counted() {
    let world = World::new();
    let user = world.user(Access::Granted);
    let output = world.kubectl_command("get secrets").env("KUBECONFIG", &user.kubeconfig).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &["Forbidden", &user.name]);
    until("the request to be audited", || {
        user.requests().iter().any(|it| (it.verb.as_str(), it.resource.as_str(), it.code) == ("list", "secrets", 403))
    });
}

#[test]
fn the_proxy_loses_a_reply_after_the_write_and_drops_a_request_before_it() {
    let world = World::new();
    let proxy = world.proxy();
    let create = |name: &str| {
        let mut kubectl = world.kubectl_command(&format!("create configmap {name}"));
        kubectl.env("KUBECONFIG", &proxy.kubeconfig).output().unwrap().status.success()
    };
    assert!(create("passed"));
    for (name, fault, written) in
        [("lost", Fault::LoseReply, true), ("dropped", Fault::Drop, false), ("refused", Fault::Status(500), false)]
    {
        proxy.inject(move |call| call.is_write().then_some(fault));
        assert!(!create(name));
        assert_eq!(world.find(&format!("configmap/{name}")).is_some(), written, "{name}");
    }
}
