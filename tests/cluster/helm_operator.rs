//! A Helm operator's project moves over with `bylaw new --from watches.yaml`. A real `helm` stands in for that operator.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::fixtures::foreign_crd;
use crate::harness::*;

const WATCHES: &str = "- group: $GROUP
  version: v1
  kind: Shop
  chart: helm-charts/shop
  selector: {matchLabels: {served: here}}
  overrideValues: {image: $IMAGE}
";
const TEMPLATE: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.size }}
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata:
      labels: {app: {{ .Release.Name }} }
      annotations: {values: {{ toJson .Values | sha256sum | quote }} }
    spec: {containers: [{name: web, image: {{ required "give an image" .Values.image }} }]}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData: {password: {{ randAlpha 12 }} }
"#;
const FINALIZERS: [&str; 2] = ["helm.sdk.operatorframework.io/uninstall-release", "uninstall-helm-release"];

/// Does for a parent what the Helm operator does. `objects` are those of its release.
fn serve_as_helm_operator(world: &World, parent: &str, chart: &str, overrides: &str, objects: &[&str]) {
    let (live, values) = (world.get(parent), world.folder.join("values.json"));
    let name = live["metadata"]["name"].as_str().unwrap();
    fs::write(&values, live["spec"].to_string()).unwrap();
    let helm = |arguments: String| {
        let mut helm = helm_command();
        // The program's name is its field manager.
        helm.arg0("helm-operator").current_dir(&world.folder).env("HOME", &world.folder);
        succeed(helm.env("KUBECONFIG", world.sandbox.kubeconfig()).args(world.fill(&arguments).split_whitespace()))
    };
    helm(format!("install {name} {chart} --namespace $NS --values values.json {overrides}"));
    let manifest = helm(format!("get manifest {name} --namespace $NS"));

    let patch = |reference: &str, patch: Value| {
        let path = format!("{}?fieldManager=helm-operator", world.path(reference));
        world.send(http::Method::PATCH, &path, "application/merge-patch+json", &patch).unwrap();
    };
    let owner = json!({
        "apiVersion": live["apiVersion"], "kind": live["kind"], "name": name, "uid": uid(&live),
        "controller": true, "blockOwnerDeletion": true,
    });
    for object in objects.iter().copied().chain([&*format!("secret/sh.helm.release.v1.{name}.v1")]) {
        let labels = json!({"helm.sdk.operatorframework.io/chart": chart.rsplit('/').next()});
        patch(object, json!({"metadata": {"ownerReferences": [owner], "labels": labels}}));
    }
    patch(parent, json!({"metadata": {"finalizers": FINALIZERS}}));
    let condition = |name| json!({"type": name, "status": "True", "message": "of old", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let conditions = ["Initialized", "Deployed", "ReleaseFailed", "Irreconcilable"].map(condition);
    let status = json!({"conditions": conditions, "deployedRelease": {"name": name, "manifest": manifest}});
    patch(&format!("{parent}/status"), json!({"status": status}));
}

/// Fails unless the parent is served, has only lost the old operator's marks, and its objects are as they were.
fn assert_taken_over(world: &World, parent: &str, before: &Value, objects: &[(&str, Value)]) {
    world.wait(parent, "/metadata/finalizers", Value::Null);
    let after = world.ready(parent);
    assert_eq!((uid(&after), &after["spec"]), (uid(before), &before["spec"]));
    assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"]);
    assert_eq!(after["status"]["deployedRelease"], json!({"name": before["metadata"]["name"]}));
    let statuses = ["Deployed", "ReleaseFailed", "Irreconcilable"].map(|name| &condition(&after, name)["status"]);
    assert_eq!(statuses, ["True", "Unknown", "Unknown"]);
    assert!(!after["status"].to_string().contains("of old"), "{after:#}");
    for (reference, old) in objects {
        let new = world.get(reference);
        assert_eq!((uid(&new), &new["spec"], &new["data"]), (uid(old), &old["spec"], &old["data"]));
        assert!(new["metadata"]["labels"]["bylaw.dev/rule"].is_string(), "{new:#}");
    }
}

fn pods(world: &World) -> Vec<String> {
    world.list("pod").iter().map(|pod| uid(pod).to_owned()).collect()
}

#[test]
fn its_parents_crd_and_pods_stay_as_they_are_and_new_parents_are_deployed() {
    let world = World::alone(Options::default());
    let crd = foreign_crd("Shop", "status: {}");
    for (name, text) in [
        ("watches.yaml", WATCHES),
        ("config/crd/bases/shop.yaml", &crd),
        ("helm-charts/shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("helm-charts/shop/values.yaml", "size: 1"),
        ("helm-charts/shop/templates/all.yaml", TEMPLATE),
    ] {
        world.rule(&format!("../{name}"), text);
    }
    let shop = |name: &str, served: &str, spec: &str| {
        let metadata = format!("{{name: {name}, labels: {{served: {served}}}}}");
        world.apply(&format!("{{apiVersion: $GROUP/v1, kind: Shop, metadata: {metadata}, spec: {{{spec}}}}}"))
    };
    world.apply(&crd);
    let before = shop("a", "here", "size: 2, image: overridden");
    shop("b", "elsewhere", "");
    let unserved = world.patch("shop/b", &json!({"metadata": {"finalizers": FINALIZERS}}).to_string());
    let objects = ["deployment/a", "secret/a"];
    serve_as_helm_operator(&world, "shop/a", "./helm-charts/shop", "--set-string image=web:1", &objects);
    world.rolled_out("deployment/a");
    let (objects, running, crd) = (objects.map(|it| (it, world.get(it))), pods(&world), world.get("crd/shops.$GROUP"));

    succeed(&mut world.bylaw("new --from watches.yaml"));
    let diff = String::from_utf8(world.bylaw("diff --env IMAGE=web:1").output().unwrap().stdout).unwrap();
    assert!(diff.contains("adopt Deployment") && !diff.contains("restarts pods"), "{diff}");
    assert!(!diff.contains("password"), "{diff}");
    world.apply_manifests(world.rules(), "--no-crds --env IMAGE=web:1");
    let mut pod = world.start_pod("bylaw", "$NS-operator");
    assert_taken_over(&world, "shop/a", &before, &objects);
    assert_eq!((pods(&world), world.get("crd/shops.$GROUP"), world.get("shop/b")), (running, crd, unserved));

    shop("c", "here", "size: many");
    assert_eq!(condition(&world.stalled("shop/c", "Invalid", &[]), "Deployed")["status"], "False");
    shop("c", "here", "");
    assert_eq!(condition(&world.ready("shop/c"), "Deployed")["status"], "True");
    world.delete("shop/a");
    world.collected("deployment/a");
    pod.assert_never_forbidden();
}
