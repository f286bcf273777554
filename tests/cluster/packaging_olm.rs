//! Bundles, installed and upgraded as the Operator Lifecycle Manager would.

use crate::fixtures::*;
use crate::harness::*;
use crate::takeover::ACCOUNT;
use std::fs;

/// Does with a bundle what OLM does for an OperatorGroup with these targets: none for all namespaces.
fn install_as_olm_would(world: &World, home: &str, target: &str) {
    world.add_restricted_namespace(home);
    let manifests = world.folder.join("bundle/manifests");
    let csv_file = manifests.join("nginx-operator.clusterserviceversion.yaml");
    for file in fs::read_dir(&manifests).unwrap().map(|entry| entry.unwrap().path()).filter(|file| *file != csv_file) {
        succeed(world.kubectl_command(&format!("apply --namespace {home} -f")).arg(file));
    }
    let strategy = world.parse(&fs::read_to_string(csv_file).unwrap())["spec"]["install"]["spec"].take();
    assert!(strategy["clusterPermissions"].is_null());
    let apply = |api_version: &str, kind: &str, namespace: &str, name: &Value, mut object: Value| {
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        object["metadata"] = json!({"name": name, "namespace": namespace});
        world.apply(&object.to_string());
    };
    let (account, rules) = (&strategy["permissions"][0]["serviceAccountName"], &strategy["permissions"][0]["rules"]);
    apply("v1", "ServiceAccount", home, account, json!({}));
    for (kind, namespace) in [("Role", home), (if target.is_empty() { "ClusterRole" } else { "Role" }, target)] {
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home}],
        });
        apply("rbac.authorization.k8s.io/v1", kind, namespace, account, json!({"rules": rules}));
        apply("rbac.authorization.k8s.io/v1", &format!("{kind}Binding"), namespace, account, binding);
    }
    let mut spec = strategy["deployments"][0]["spec"].clone();
    spec["template"]["metadata"]["annotations"] = json!({"olm.targetNamespaces": target});
    apply("apps/v1", "Deployment", home, &strategy["deployments"][0]["name"], json!({"spec": spec}));
}

#[test]
fn a_bundle_installed_as_olm_would_serves_a_start_and_leaves_crds_alone() {
    let world = World::alone(Options::default());
    let mut bundle = world.bylaw("bundle --image bylaw --package nginx-operator --version 0.0.1 --channel alpha");
    succeed(bundle.arg("--rules").arg(repository("rules/nginx.yaml")));
    world.add_namespace("other");
    let sample = fs::read_to_string(repository("examples/nginx.yaml")).unwrap();
    world.add_namespace("third");

    for (home, target, served) in [("$NS-single", "$NS-other", "$NS-other"), ("$NS-global", "", "$NS-third")] {
        install_as_olm_would(&world, home, target);
        let mut pod = world.start_pod("nginx-operator", home);
        world.apply(&sample.replace("metadata:", &format!("metadata:\n  namespace: {served}")));
        world.ready(&format!("start/start-sample@{served}"));
        world.wait(&format!("service/nginx-service@{served}"), "/spec/ports/0/port", 8080);
        pod.assert_never_forbidden();
        assert!(pod.audit.requests().unwrap().iter().all(|request| request.resource != "customresourcedefinitions"));
    }
}

#[test]
fn a_bundle_prunes_and_releases_what_was_taken_out_in_a_version_that_never_ran() {
    let world = World::new();
    let publish = |version: &str| {
        let _ = fs::remove_dir_all(world.folder.join("bundle"));
        succeed(&mut world.bylaw(&format!("bundle --image bylaw --package nginx-operator --version {version}")));
        succeed(&mut world.bylaw(&format!("catalog --bundle-image bundle:{version} --image catalog")));
    };
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    world.rule("gadget.yaml", &[&gadget_rule(), "finalize: {}"].concat());
    publish("0.0.1");
    install_as_olm_would(&world, "$NS-operator", "$NS");
    let mut pod = world.start_pod("nginx-operator", "$NS-operator");
    assert_serves(&world, "first");
    world.apply(GADGET);
    world.ready("gadget/g");
    pod.engine.stop();
    world.delete("gadget/g");

    world.widget_rule(CONFIG);
    fs::remove_file(world.rules().join("gadget.yaml")).unwrap();
    publish("0.0.2");
    publish("0.0.3");
    install_as_olm_would(&world, "$NS-operator", "$NS");
    world.rolled_out("deployment/nginx-operator@$NS-operator");
    until("the old pod to go", || world.list("pod@$NS-operator").len() == 1);
    let mut pod = world.start_pod("nginx-operator", "$NS-operator");
    world.gone("serviceaccount/a");
    world.gone("gadget/g");
    world.ready("widget/a");
    pod.assert_never_forbidden();
}
