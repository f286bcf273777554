//! The Reloader example, with pods that read their settings when they start.

use std::fs;

use crate::images::STAND_IN;
use crate::user::{Namespace, install};

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn pods_roll_once_for_each_change_and_not_when_their_owner_applies_the_deployment() {
    let apps = Namespace::create("reloaded");
    install(&["--rules", "examples/reloader/rule.yaml", "--namespace", "reloader", "--watch-namespace", "reloaded"]);
    let manifests = fs::read_to_string("examples/reloader/web.yaml").unwrap().replace("nginx:1.27", STAND_IN);
    let deployment = manifests.rsplit("---\n").next().unwrap();
    let settles_at = |revision: &str, told: &str| {
        let path = r".metadata.annotations.deployment\.kubernetes\.io/revision";
        apps.wait_for("deployment/web", path, revision);
        apps.kubectl("rollout status deployment/web --timeout=240s");
        apps.wait_for("pods", ".items[*].status.phase", "Running");
        assert!(apps.kubectl("exec deployment/web -- env").contains(&format!("GREETING={told}\n")));
        apps.get("pods")["items"][0]["metadata"]["uid"].clone()
    };
    // The pods start before the operator has seen them, so that the revisions can be counted.
    apps.apply(&manifests.replace("enabled: \"true\"", "enabled: \"false\""));
    settles_at("1", "hello");
    apps.apply(deployment);
    settles_at("2", "hello");

    apps.kubectl(r#"patch configmap web-settings --patch {"data":{"GREETING":"hi"}}"#);
    let pod = settles_at("3", "hi");
    apps.apply(deployment);
    apps.apply(&deployment.replace("  labels: {reloader", "  annotations: {team: a}\n  labels: {reloader"));
    assert_eq!(settles_at("3", "hi"), pod);

    apps.kubectl(r#"patch secret web-token --patch {"stringData":{"token":"new"}}"#);
    assert_ne!(settles_at("4", "hi"), pod);
    assert_eq!(apps.kubectl("exec deployment/web -- cat /etc/token/token"), "new");
    assert_eq!(apps.get("replicasets")["items"].as_array().unwrap().len(), 4);
}
