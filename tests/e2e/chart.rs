//! The chart example through its whole life, with pods that read its password.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::images::{MEMCACHED, STAND_IN};
use crate::node::NODE;
use crate::shell::{attempt, eventually, stdout_of};
use crate::user::{Namespace, install};

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn a_release_keeps_its_password_through_an_upgrade_a_restore_a_repair_and_a_restart() {
    let (apps, operator) = (Namespace::create("notes"), Namespace("notebooks"));
    let folder = NODE.folder.join("notebooks");
    stdout_of(Command::new("cp").args(["-r", "examples/chart"]).arg(&folder));
    let rule = folder.join("rule.yaml");
    let deploy =
        || install(&["--rules", rule.to_str().unwrap(), "--namespace", "notebooks", "--watch-namespace", "notes"]);
    let restart = || {
        operator.kubectl("delete pods --all");
        operator.kubectl("rollout status deployment/bylaw --timeout=240s");
    };
    deploy();
    let spec = json!({"image": STAND_IN, "migrate": {"image": STAND_IN}, "cache": {"image": MEMCACHED}});
    let parent = json!({"apiVersion": "charts.example.com/v1alpha1", "kind": "Notebook", "metadata": {"name": "team"}, "spec": spec});
    apps.apply(&parent.to_string());
    let password = || {
        apps.wait_until_ready("notebook/team");
        apps.kubectl("rollout status deployment/team --timeout=240s");
        let env = eventually(|| attempt(&mut apps.command("exec deployment/team -- env"), b""));
        env.lines().find_map(|line| line.strip_prefix("PASSWORD=")).unwrap().to_owned()
    };
    let first = password();
    assert_eq!((first.len(), apps.kubectl("logs job/team-migrate")), (24, "migrating to 1.0.0, revision 1\n".into()));
    apps.wait_for("deployment/team-cache", ".status.readyReplicas", "1");

    for (file, from, to) in [
        ("Chart.yaml", "version: 1.0.0\ndep", "version: 1.1.0\ndep"),
        ("templates/login.yaml", "data:\n  pass", "data:\n  token: {{ randAlphaNum 24 | b64enc }}\n  pass"),
    ] {
        let path = folder.join("notebook").join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    }
    deploy();
    // The kubelet takes up to a minute to show a pod its changed ConfigMap.
    restart();
    eventually(|| match apps.get("secret team-login")["data"]["token"].is_string() {
        true => Ok(()),
        false => Err("the chart's new version has not been applied".into()),
    });
    assert_eq!(password(), first);
    assert_eq!(apps.kubectl("logs job/team-migrate"), "migrating to 1.1.0, revision 2\n");
    let login = apps.get("secret team-login")["data"].take();
    assert!(login["token"].is_string() && login["token"] != login["password"]);

    let backup = apps.get("secrets,configmaps,services,deployments -l bylaw.dev/rule")["items"].take();
    operator.kubectl("scale deployment/bylaw --replicas=0");
    operator.wait_for("pods", ".items[*].metadata.name", "");
    apps.kubectl("delete notebook/team secret/team-release-draws");
    apps.wait_for("secrets,services,deployments,jobs,pods", ".items[*].metadata.name", "");
    backup.as_array().unwrap().iter().for_each(|object| apps.apply(&as_restored(object).to_string()));
    apps.apply(&parent.to_string());
    operator.kubectl("scale deployment/bylaw --replicas=1");
    assert_eq!(password(), first);
    assert_eq!(apps.get("jobs")["items"], json!([]), "a hook ran again");
    assert_eq!(apps.get("replicasets -l app.kubernetes.io/name=notebook")["items"].as_array().unwrap().len(), 1);

    apps.kubectl("delete secret/team-login deployment/team --cascade=foreground");
    apps.wait_for("deployment/team", ".status.readyReplicas", "1");
    assert_eq!((password(), apps.get("secret team-login")["data"].take()), (first, login));

    let versions = || {
        apps.kubectl(
            "get notebooks,secrets,configmaps,services,deployments -o jsonpath={.items[*].metadata.resourceVersion}",
        )
    };
    apps.wait_until_ready("notebook/team");
    let before = versions();
    restart();
    assert_eq!(versions(), before);

    apps.kubectl("delete notebook team");
    apps.wait_for("secrets,services,deployments,jobs,pods", ".items[*].metadata.name", "team-release-draws");
}

/// As a backup tool creates it: with its labels and annotations, and none of what the server gave it.
fn as_restored(object: &Value) -> Value {
    let mut object = object.clone();
    object["metadata"].as_object_mut().unwrap().retain(|key, _| ["name", "labels", "annotations"].contains(&&**key));
    object["spec"].as_object_mut().into_iter().for_each(|spec| spec.retain(|key, _| !key.starts_with("clusterIP")));
    object.as_object_mut().unwrap().retain(|key, value| key != "status" && !value.is_null());
    object
}
