//! What `manifests` and `bundle` install is accepted, and its permissions are enough and no more.
//!
//! Every sandbox enforces owner references' permissions. The example operators run the same way in `examples`.

use crate::fixtures::{CONFIG, assert_serves, edit, foreign_crd, gadget_rule};
use crate::harness::*;
use std::collections::BTreeSet;
use std::fs;

const SAMPLES: [&str; 5] = [
    "demo/demo-sample",
    "mackerel/example-mackerel",
    "memcached/memcached-sample",
    "ochacafe/ochacafe-sample",
    "start/start-sample",
];

/// Creation, status, lookups, repair, pruning and a finalizer, on the shipped rules.
fn exercise_shipped_rules(world: &World) {
    eventually("the samples' kinds", || {
        let output = world.kubectl_command("apply -f examples").output().unwrap();
        output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
    });
    for parent in SAMPLES {
        world.ready(parent);
    }
    world.wait("ochacafe/ochacafe-sample", "/status/nodes", json!([bylaw::sandbox::NODE_NAME]));

    let service = world.get("service/demo-sample");
    world.delete("service/demo-sample");
    world.replaced("service/demo-sample", &service);
    world.patch("deployment/demo-sample", "{metadata: {ownerReferences: null}}");
    world.wait("deployment/demo-sample", "/metadata/ownerReferences/0/blockOwnerDeletion", true);

    world.patch("start/start-sample", "{spec: {serviceName: renamed}}");
    world.gone("service/nginx-service");
    world.delete("memcached/memcached-sample");
    world.warned("memcached/memcached-sample", "Deleting", &[]);
    world.gone("memcached/memcached-sample");
}

fn can(world: &World, question: &str) -> bool {
    let question = format!("auth can-i --as system:serviceaccount:$NS-operator:bylaw {question}");
    let answer = String::from_utf8(world.kubectl_command(&question).output().unwrap().stdout).unwrap();
    assert!(answer.starts_with("yes") || answer.starts_with("no"), "{question}: {answer}");
    answer.starts_with("yes")
}

#[test]
fn the_shipped_rules_run_on_their_derived_permissions_in_one_namespace_and_in_all() {
    let world = World::alone(Options::default());
    let mut pod = world.install("rules", "--watch-namespace $NS");
    exercise_shipped_rules(&world);
    pod.assert_never_forbidden();
    assert_eq!(world.kubectl("get clusterroles,clusterrolebindings -l app.kubernetes.io/name=bylaw -o name"), "");
    assert!(can(&world, "create deployments") && !can(&world, "create deployments --namespace default"));
    pod.engine.stop();

    world.kubectl("delete -f examples --ignore-not-found");
    world.kubectl("delete roles,rolebindings,deployments,daemonsets,services,events --all");
    world.kubectl("delete deployment bylaw --namespace $NS-operator --cascade=foreground");
    let mut pod = world.install("rules", "");
    exercise_shipped_rules(&world);
    pod.assert_never_forbidden();
    assert!(can(&world, "create deployments --namespace default"));
    for question in ["get secrets", "delete pods", "delete crd/demoes.demoapp.my.domain", "patch crd/other.example.com"]
    {
        assert!(!can(&world, question), "{question}");
    }
}

#[test]
fn the_verbs_that_are_granted_on_a_child_and_its_parent_are_all_used() {
    let world = World::new();
    world.widget_rule(&format!("{CONFIG}{}finalize: {{}}", crate::fixtures::EXTRA));
    world.apply_manifests(world.rules(), "--watch-namespace $NS");
    let mut pod = world.start_pod("bylaw", "$NS-operator");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}");
    world.widget("taken", "");
    world.stalled("widget/taken", "Conflict", &[]);
    world.widget("a", "extra: true");
    world.ready("widget/a");
    let config = world.get("configmap/a");
    world.delete("configmap/a");
    world.replaced("configmap/a", &config);
    world.widget("a", "extra: false");
    world.gone("configmap/a-extra");

    let mut granted = BTreeSet::new();
    for rule in world.get("role/bylaw:$NS-operator")["rules"].as_array().unwrap() {
        let words = |key: &str| rule[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        granted.extend(words("verbs").flat_map(|verb| words("resources").map(move |it| format!("{verb} {it}"))));
    }
    // The server asks for these two on the engine's behalf, when an apply creates a child that has an owner.
    assert!(granted.remove("create configmaps") && granted.remove("update widgets/finalizers"));
    eventually("every grant to be used", || {
        let requests = pod.audit.requests().unwrap().iter();
        let used = requests.map(|request| format!("{} {}", request.verb, request.resource)).collect();
        if granted.is_subset(&used) { Ok(()) } else { Err(format!("unused: {:?}", &granted - &used)) }
    });
    pod.assert_never_forbidden();
}

#[test]
fn a_rule_on_a_built_in_kind_with_children_elsewhere_runs_on_its_derived_permissions() {
    let world = World::new();
    world.add_namespace("mirror");
    world.rule(
        "mirror.yaml",
        r#"
name: $ID
watch: {apiVersion: v1, kind: ConfigMap, selector: {mirror: $ID}}
lookups:
  home: {apiVersion: v1, kind: Namespace, name: "{{ metadata.namespace }}", crossNamespace: true}
children:
  copy:
    crossNamespace: true
    template:
      apiVersion: v1
      kind: Secret
      metadata: {namespace: $NS-mirror}
      stringData: {from: "{{ lookups.home.metadata.name }}"}
  class:
    crossNamespace: true
    template: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $ID}, value: 1}
"#,
    );
    world.apply_manifests(world.rules(), "--watch-namespace $NS,$NS-mirror");
    let mut pod = world.start_pod("bylaw", "$NS-operator");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {mirror: $ID}}}");
    world.appears("secret/a@$NS-mirror");
    let classes = || world.kubectl("get priorityclass $ID --ignore-not-found -o name");
    until("the cluster-scoped child", || !classes().is_empty());

    world.delete("configmap/a");
    world.gone("configmap/a");
    assert!(world.find("secret/a@$NS-mirror").is_none() && classes().is_empty());
    pod.assert_never_forbidden();
}

#[test]
fn rules_that_arrive_before_their_crd_and_permissions_are_served_once_those_follow() {
    let world = World::new();
    world.rule(
        "first.yaml",
        &world.widget_rule_text(CONFIG).replace("Widget", "Gadget").replace("name: t", "name: first-t"),
    );
    world.apply_manifests(world.rules(), "--watch-namespace $NS");
    let pod = world.start_pod("bylaw", "$NS-operator");
    let deployment = world.get("deployment/bylaw@$NS-operator");

    world.widget_rule("crd: {spec: {}}\nchildren: {account: {template: {apiVersion: v1, kind: ServiceAccount}}}");
    pod.engine.after_logging("rule ", || {
        fs::copy(world.rules().join("widget.yaml"), world.folder.join("mounted-bylaw/widget.yaml")).unwrap();
    });
    world.apply_manifests(world.rules(), "--watch-namespace $NS");

    world.widget("a", "");
    world.ready("widget/a");
    world.get("serviceaccount/a");
    assert_eq!(
        world.get("deployment/bylaw@$NS-operator")["metadata"]["generation"],
        deployment["metadata"]["generation"]
    );
}

#[test]
fn a_removed_rules_parents_are_released_although_its_permissions_go_before_its_file() {
    let world = World::new();
    world.widget_rule(&format!("{CONFIG}finalize: {{}}"));
    world.rule("gadget.yaml", &gadget_rule());
    world.apply_manifests(world.rules(), "--watch-namespace $NS");
    let pod = world.start_pod("bylaw", "$NS-operator");
    world.widget("a", "");
    world.wait("widget/a", "/metadata/finalizers/0", world.fill("bylaw.dev/$ID"));
    let config = world.appears("configmap/a");

    fs::remove_file(world.rules().join("widget.yaml")).unwrap();
    world.apply_manifests(world.rules(), "--watch-namespace $NS");
    until("the permissions to go", || !can(&world, "watch widgets.$GROUP"));
    pod.mount(&world);
    world.wait("widget/a", "/metadata/finalizers", Value::Null);
    world.survives("configmap/a", &config);
}

#[test]
fn with_no_crds_in_the_manifests_the_engine_makes_a_safe_change_and_refuses_a_breaking_one() {
    let world = World::new();
    world.widget_rule(CONFIG);
    world.apply_manifests(world.rules(), "");
    let pod = world.start_pod("bylaw", "$NS-operator");
    assert_serves(&world, "stored");
    let update = |rule: &str| {
        world.widget_rule(rule);
        world.apply_manifests(world.rules(), "--no-crds");
        pod.mount(&world);
    };

    let installed = world.get("crd/widgets.$GROUP");
    update(&edit(CONFIG, "extra: boolean | default=false", "extra: string"));
    until("an Event on the pod", || {
        let events = world.kubectl("get events --namespace $NS-operator --field-selector reason=RuleFailed");
        events.contains("spec.extra") && events.contains("allowBreaking")
    });
    assert_eq!(world.get("crd/widgets.$GROUP")["spec"], installed["spec"]);

    update(&edit(CONFIG, "  spec:\n", "  spec:\n    colour: string\n"));
    eventually("the new field to be accepted", || world.try_widget("a", "colour: blue"));
}

#[test]
fn each_shard_in_the_manifests_holds_its_own_lease_and_serves_its_own_parents() {
    let world = World::new();
    world.widget_rule(CONFIG);
    world.apply_manifests(world.rules(), "--watch-namespace $NS --shard eu");
    let mut shard = world.start_pod("bylaw-eu", "$NS-operator");
    world.widget("plain", "");
    world.apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: eu, labels: {bylaw.dev/shard: eu}}}");
    world.ready("widget/eu");
    world.stays_absent("configmap/plain");

    let _unlabelled = world.start_pod("bylaw", "$NS-operator");
    world.ready("widget/plain");
    let leases = world.list("lease@$NS-operator");
    assert_eq!(leases.iter().map(|lease| &lease["metadata"]["name"]).collect::<Vec<_>>(), ["bylaw", "bylaw-eu"]);
    shard.assert_never_forbidden();
}

#[test]
fn under_someone_elses_typed_crd_the_derived_permissions_keep_the_status_and_the_record() {
    // The second leaves the engine no right to read the CRD.
    for flags in ["--no-crds", "--no-crds --watch-namespace $NS"] {
        let world = World::new();
        let conditions = "{type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
        let status = format!("{{observedGeneration: {{type: integer}}, conditions: {conditions}}}");
        let schema = format!("properties: {{status: {{type: object, properties: {status}}}}}, x-kubernetes");
        world.apply(&edit(&foreign_crd("Widget", "status: {}"), "x-kubernetes", &schema));
        world.widget_rule(CONFIG);
        world.apply_manifests(world.rules(), flags);
        let mut pod = world.start_pod("bylaw", "$NS-operator");
        assert_serves(&world, "typed");
        let key = world.fill("record.bylaw.dev/$ID");
        world.wait_for("widget/a", "to have a record", |it| it["metadata"]["annotations"][&key].is_string());
        pod.assert_never_forbidden();
        pod.engine.stop();

        let restarted = world.engine().args("--skip-crds").start();
        restarted.settle();
        assert!(restarted.user.writes().is_empty(), "{:#?}", restarted.user.writes());
        assert!(world.events("widget/a").iter().all(|event| event["reason"] != "StatusNotWritten"));
    }
}
