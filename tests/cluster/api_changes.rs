//! A new version of an API, with renamed fields, while parents and old clients exist.

use crate::fixtures::*;
use crate::harness::*;
use http::Method;

const CRD: &str = "crd/widgets.$GROUP";
const ONCE: &str = "  seed: {update: once, template: {apiVersion: v1, kind: ConfigMap}}\n";

fn first_rule(world: &World) -> String {
    edit(&world.widget_rule_text(&format!("{WEB}{ONCE}")), "/v1, kind: Widget", "/v1alpha1, kind: Widget")
}

/// `size` has become `replicas`, and `image` has moved into `pod`.
fn second_rule(world: &World) -> String {
    let rule = edit(WEB, "crd:\n", "crd:\n  versions: [v1alpha1]\n  columns: {Image: .spec.pod.image}\n");
    let rule = edit(&rule, "size: integer | default=1", "replicas: integer | default=1 formerly=size");
    let rule = edit(&rule, r#"image: string | default="web""#, "pod: {image: string | default=web formerly=image}");
    let rule = edit(&edit(&rule, "spec.size", "spec.replicas"), "spec.image", "spec.pod.image");
    world.widget_rule_text(&format!("{rule}{ONCE}"))
}

#[track_caller]
fn apply_old(world: &World, name: &str, spec: &str) {
    world
        .apply(&format!("{{apiVersion: $GROUP/v1alpha1, kind: Widget, metadata: {{name: {name}}}, spec: {{{spec}}}}}"));
}

/// Reads a Widget in a version, and writes it back with a label.
#[track_caller]
fn rewrite(world: &World, name: &str, version: &str) -> Value {
    let path = world.path(&format!("widget/{name}")).replace("/v1/", &format!("/{version}/"));
    eventually("the Widget to be written", || {
        let mut seen = world.send(Method::GET, &path, "application/json", &Value::Null).map_err(|it| it.1)?;
        seen["metadata"]["labels"] = json!({"written-as": version});
        world.send(Method::PUT, &path, "application/json", &seen).map_err(|it| it.1)
    })
}

/// Those that are served.
fn versions(world: &World) -> Vec<String> {
    let all = world.get(CRD)["spec"]["versions"].as_array().unwrap().clone();
    assert!(all.iter().all(|version| version["schema"] == all[0]["schema"]));
    all.iter()
        .filter(|version| version["served"] == true)
        .map(|version| version["name"].as_str().unwrap().into())
        .collect()
}

fn serves_old_version(world: &World) -> bool {
    let path = world.path("widget/a").replace("/v1/", "/v1alpha1/");
    world.send(Method::GET, &path, "application/json", &Value::Null).is_ok()
}

fn forget_stored_version(world: &World) {
    world.patch(&format!("{CRD}/status"), "{status: {storedVersions: [v1]}}");
}

fn diff(world: &World) -> String {
    let output = world.bylaw("diff").output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Stores a parent under the first rule, has `upgrade` bring in the second, and uses both versions.
fn assert_upgrades(world: &World, upgrade: impl FnOnce()) {
    apply_old(world, "a", "size: 2, image: stored");
    world.appears("configmap/a");
    let before = world.rolled_out("deployment/a");
    let pods = || Vec::from_iter(world.list("pod").iter().map(|pod| uid(pod).to_owned()));
    let running = pods();

    upgrade();
    for child in ["deployment/a", "service/a", "configmap/a"] {
        world.wait(child, "/metadata/ownerReferences/0/apiVersion", world.fill("$GROUP/v1"));
    }
    assert_eq!(world.ready("widget/a")["spec"]["size"], 2, "the engine writes no spec");
    let after = world.get("deployment/a");
    assert_eq!(
        (&after["spec"], &after["metadata"]["generation"]),
        (&before["spec"], &before["metadata"]["generation"])
    );
    assert_eq!(pods(), running);
    assert_eq!(versions(world), ["v1", "v1alpha1"]);

    apply_old(world, "old", "size: 3, image: old");
    world.widget("new", "replicas: 4, pod: {image: new}");
    world.widget("plain", "");
    assert_eq!(rewrite(world, "new", "v1alpha1")["spec"]["replicas"], 4);
    for (name, replicas, image) in [("a", 2, "stored"), ("old", 3, "old"), ("new", 4, "new"), ("plain", 1, "web")] {
        let deployment = world.wait(&format!("deployment/{name}"), "/spec/replicas", replicas);
        assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], image);
    }
    apply_old(world, "old", "size: 0, image: old");
    world.wait("deployment/old", "/spec/replicas", 0);
    world.patch("widget/old", "{spec: {replicas: 1}}");
    world.wait("deployment/old", "/spec/replicas", 1);
    world.warned("widget/old", "FormerNameIgnored", &["spec.size", "spec.replicas"]);
    world.ready("widget/old");
}

#[test]
fn a_reload_renames_and_moves_fields_with_a_new_version_and_restarts_no_pod() {
    let world = World::new();
    world.rule("widget.yaml", &first_rule(&world));
    let engine = world.run();
    assert_upgrades(&world, || {
        std::fs::write(world.folder.join("next.yaml"), second_rule(&world)).unwrap();
        let forecast = crate::diff::forecast(&world, "--rules next.yaml")["rules"][0].take();
        assert_eq!([&forecast["crd"]["action"], &forecast["problems"]], [&json!("update"), &json!([])], "{forecast:#}");
        let changes = forecast["changes"].as_array().unwrap().iter().filter(|change| !change["id"].is_null());
        let paths =
            Vec::from_iter(changes.flat_map(|it| it["fields"].as_array().unwrap()).map(|it| it["path"].to_string()));
        assert!(!paths.is_empty() && paths.iter().all(|path| path.contains("ownerReferences")), "{forecast:#}");
        world.rule("widget.yaml", &second_rule(&world));
    });
    assert_says(&world.kubectl("get widgets.v1.$GROUP a new"), &["stored", "new    new"]);
    assert_says(&succeed(&mut world.bylaw("status widgets.$GROUP/a -n $NS")), &["Widget", "Deployment a"]);
    let old_client = world.kubectl_command("get widgets.v1alpha1.$GROUP").output().unwrap();
    assert_says(&String::from_utf8_lossy(&old_client.stderr), &["deprecated"]);
    engine.assert_quiet();
}

#[test]
fn manifests_do_the_same_and_cannot_drop_a_stored_version() {
    let world = World::new();
    let install = |rule: &str| {
        world.rule("widget.yaml", rule);
        world.apply_manifests(world.rules(), "--watch-namespace $NS");
    };
    install(&first_rule(&world));
    let mut pod = world.start_pod("bylaw", "$NS-operator");
    assert_upgrades(&world, || {
        world.rule("widget.yaml", &edit(&second_rule(&world), "  versions: [v1alpha1]\n", ""));
        assert_says(&diff(&world), &["v1alpha1 must stay", "list it in `crd.versions`"]);
        let manifests = succeed(&mut world.bylaw("manifests --image bylaw -n $NS-operator --watch-namespace $NS"));
        std::fs::write(world.folder.join("dropping.yaml"), manifests).unwrap();
        let mut apply = world.sandbox.kubectl();
        let refusal = apply.args(["apply", "--server-side", "-f"]).arg(world.folder.join("dropping.yaml")).output();
        assert_says(&String::from_utf8_lossy(&refusal.unwrap().stderr), &["storedVersions"]);

        install(&second_rule(&world));
        pod.mount(&world);
    });
    pod.assert_never_forbidden();
}

#[test]
fn a_version_that_is_not_listed_stays_with_the_new_schema() {
    let world = World::new();
    world.rule("widget.yaml", &first_rule(&world));
    let mut engine = world.run();
    apply_old(&world, "a", "");
    world.appears("deployment/a");
    world.widget_rule(&edit(WEB, "    flag:", "    tier: string\n    flag:"));
    world.widget("b", "tier: gold");
    assert_eq!(rewrite(&world, "b", "v1alpha1")["spec"]["tier"], "gold");
    assert_eq!(versions(&world), ["v1", "v1alpha1"]);

    // As an earlier release left it.
    engine.stop();
    world.patch(CRD, "[{op: remove, path: /spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/tier}]");
    let _engine = world.run();
    world.wait(CRD, "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/tier/type", "string");
}

#[test]
fn a_version_and_a_former_name_go_only_when_nothing_stored_needs_them() {
    let world = World::new();
    world.rule("widget.yaml", &first_rule(&world));
    let engine = world.run();
    apply_old(&world, "a", "size: 2");
    world.appears("deployment/a");
    let second = second_rule(&world);
    engine.reload(|| world.rule("widget.yaml", &second));
    assert_says(&diff(&world), &["v1alpha1 must stay", "spec.size must stay: it is set in 1 parent"]);

    let unlisted = edit(&second, "  versions: [v1alpha1]\n", "");
    engine.reload(|| world.rule("widget.yaml", &unlisted));
    assert_eq!(versions(&world), ["v1", "v1alpha1"]);
    let last = edit(&unlisted, " formerly=size", "");
    world.rule("widget.yaml", &last);
    engine.wait_for_log("spec.size: is removed");
    engine.reload(|| world.rule("widget.yaml", &second));

    world.patch("widget/a", "{spec: {size: null, replicas: 2}}");
    forget_stored_version(&world);
    assert_says(&diff(&world), &["managedFields of 1 parent", "spec.size can leave"]);
    engine.reload(|| world.rule("widget.yaml", &last));
    assert_eq!(versions(&world), ["v1"]);
    until("v1alpha1 to go", || !serves_old_version(&world));
    assert_eq!(world.get("deployment/a")["spec"]["replicas"], 2);
    // Its field managers still name the version that is no longer served.
    world.widget("a", "replicas: 3");
    world.wait("deployment/a", "/spec/replicas", 3);
    world.ready("widget/a");
}

#[test]
fn kubectl_can_remove_a_version_once_the_parents_are_migrated() {
    let world = World::new();
    world.rule("widget.yaml", &first_rule(&world));
    let engine = world.run();
    apply_old(&world, "a", "size: 2");
    world.appears("deployment/a");
    engine.reload(|| world.rule("widget.yaml", &second_rule(&world)));
    engine.settle();

    let mut parent = world.get("widget/a");
    for entry in parent["metadata"]["managedFields"].as_array_mut().unwrap() {
        entry["apiVersion"] = world.fill("$GROUP/v1").into();
    }
    std::fs::write(world.folder.join("migrated.json"), parent.to_string()).unwrap();
    succeed(world.kubectl_command("replace -f").arg(world.folder.join("migrated.json")));
    forget_stored_version(&world);
    assert_says(&diff(&world), &["v1alpha1 can leave"]);

    world.patch(CRD, "[{op: remove, path: /spec/versions/1}]");
    until("v1alpha1 to go", || !serves_old_version(&world));
    world.widget("a", "replicas: 3");
    assert!(world.get("widget/a")["spec"]["size"].is_null(), "the applier still owned its field");
    world.wait("deployment/a", "/spec/replicas", 3);
}
