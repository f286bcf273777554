//! What others add to a child stays, and what the server adds or keeps does not defeat a valid change.

use crate::fixtures::*;
use crate::harness::*;

const POD: &str = "/spec/template/spec";
const ADD: &str = "[{op: add, path: /spec/template/spec/tolerations, value: [{key: oncall, operator: Exists}]},
                    {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: DEBUG, value: 'on'}}]";

#[track_caller]
fn assert_additions_stay(deployment: &Value) {
    let pod = deployment.pointer(POD).unwrap();
    assert_eq!(pod["tolerations"][0]["key"], "oncall", "{pod}");
    assert!(pod["containers"][0]["env"].as_array().unwrap().iter().any(|it| it["name"] == "DEBUG"), "{pod}");
}

#[test]
fn a_refused_apply_changes_no_manager_and_additions_outlast_the_mend() {
    let (world, mut engine) = serving(WEB, "size: 0");
    engine.stop();
    world.patch("deployment/a", ADD);
    world.patch("deployment/a", &format!("[{{op: replace, path: {POD}/containers/0/image, value: hotfix}}]"));
    let edited = world.get("deployment/a");
    world.widget("a", "size: -1");
    let _engine = world.run();
    world.stalled("widget/a", "Invalid", &["replicas"]);
    let managers = |object: &Value| {
        let all = object["metadata"]["managedFields"].as_array().unwrap().iter();
        all.filter(|it| it["subresource"] != "status").cloned().collect::<Vec<_>>()
    };
    assert_eq!(managers(&world.get("deployment/a")), managers(&edited));

    world.widget("a", "size: 0");
    assert_additions_stay(&world.wait("deployment/a", &format!("{POD}/containers/0/image"), "web"));
}

#[test]
fn a_repair_removes_only_the_field_that_clashes() {
    let (world, _engine) = serving(WEB, "size: 0");
    world.patch("deployment/a", ADD);
    let reference = "{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}";
    let theirs = reference.replace("MODE", "THEIRS");
    let env = format!("{POD}/containers/0/env");
    world.patch(
        "deployment/a",
        &format!("[{{op: replace, path: {env}/0, value: {reference}}}, {{op: add, path: {env}/-, value: {theirs}}}]"),
    );
    let repaired = world.wait("deployment/a", &format!("{env}/0"), json!({"name": "MODE", "value": "plain"}));
    assert_additions_stay(&repaired);
    assert!(repaired.pointer(&format!("{env}/2/valueFrom")).is_some());
}

#[test]
fn a_refused_adoption_changes_nothing() {
    let world = World::new();
    world.kubectl("create deployment a --image=theirs --replicas=0");
    let theirs = world.wait("deployment/a", "/status/observedGeneration", 1);
    world.widget_rule(&edit(WEB, "  web:\n", "  web:\n    adopt: true\n"));
    let _engine = world.run();
    world.widget("a", "size: -1");
    world.stalled("widget/a", "Invalid", &["replicas"]);
    let now = world.get("deployment/a");
    assert_eq!(
        now["metadata"]["managedFields"].as_array().unwrap().iter().filter(|it| it["manager"] == "bylaw").count(),
        0
    );
    assert_eq!(now["spec"], theirs["spec"]);
}

#[test]
fn a_restored_child_keeps_its_additions_follows_the_rule_and_is_pruned() {
    let once = "  note: {if: spec.flag, update: once, template: {apiVersion: v1, kind: ConfigMap}}\n";
    let rule = [WEB, once].concat();
    let (world, mut engine) = serving(&rule, "size: 0, flag: true");
    world.patch("deployment/a", ADD);
    engine.stop();
    restore(&world, &["deployment/a", "service/a", "configmap/a", "widget/a"]);
    world.widget("a", "size: 0, flag: false");
    let engine = world.run();
    world.gone("configmap/a");
    world.ready("widget/a");
    assert_additions_stay(&world.get("deployment/a"));

    engine.reload(|| {
        world.widget_rule(&edit(&edit(&rule, "port: 80", "port: 81"), "env: [{name: MODE, value: plain}]", ""))
    });
    world.wait("service/a", "/spec/ports", json!([{"port": 81, "protocol": "TCP", "targetPort": 81}]));
    assert_additions_stay(&world.wait("deployment/a", &format!("{POD}/containers/0/env/1"), Value::Null));
}

#[test]
fn a_stateful_sets_update_strategy_gets_past_the_default_of_the_last() {
    let set = edit(
        &edit(WEB, "kind: Deployment", "kind: StatefulSet"),
        "replicas:",
        "updateStrategy: {$if: spec.flag, type: OnDelete}\n        replicas:",
    );
    let (world, _engine) = serving(&set, "size: 0");
    world.widget("a", "size: 0, flag: true");
    world.wait("statefulset/a", "/spec/updateStrategy", json!({"type": "OnDelete"}));
    world.ready("widget/a");
}

#[test]
fn a_map_of_a_custom_kind_can_be_emptied() {
    let world = World::new();
    let typed = "{type: object, properties: {spec: {type: object, properties: {limits: {type: object, properties: {size: {type: integer}}}}}}}";
    world.apply(&edit(&foreign_crd("Store", ""), "{type: object, x-kubernetes-preserve-unknown-fields: true}", typed));
    let template = r#"{apiVersion: $GROUP/v1, kind: Store, spec: {limits: {size: "{{ spec.size }}"}}}"#;
    world.widget_rule(&format!("crd: {{spec: {{size: integer}}}}\nchildren: {{store: {{template: {template}}}}}"));
    let _engine = world.run();
    world.widget("a", "size: 1");
    world.wait("store/a", "/spec/limits/size", 1);
    world.widget("a", "");
    world.wait("store/a", "/spec/limits", json!({}));
    world.ready("widget/a");
}

#[test]
fn a_value_that_the_server_keeps_is_removed_or_reported_and_a_default_is_neither() {
    let pod = "serviceAccountName: \"{{ 'own' if spec.flag else none }}\"\n            dnsPolicy: \"{{ 'ClusterFirst' if spec.flag else none }}\"\n            containers:";
    let rule = edit(
        &edit(WEB, "containers:", pod),
        "spec: {selector:",
        "spec: {clusterIP: \"{{ 'None' if spec.flag else none }}\", selector:",
    );
    let (world, mut engine) = serving(&rule, "size: 0, flag: true");
    world.widget("a", "size: 0");
    world.wait("deployment/a", &format!("{POD}/serviceAccountName"), Value::Null);
    world.wait_for("deployment/a", "to be seen", |it| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
    engine.settle();
    engine.stop();
    let engine = world.run();
    engine.settle();
    let parent = world.stalled("widget/a", "Invalid", &["children.service: the server keeps spec.clusterIP", "delete"]);
    assert!(!condition(&parent, "Ready").to_string().contains("children.web"), "{parent}");
    assert!(engine.user.writes().is_empty());

    world.delete("service/a");
    world.ready("widget/a");
    assert_ne!(world.get("service/a")["spec"]["clusterIP"], "None");
}

#[test]
fn a_status_that_the_server_completes_raises_no_warning_and_is_not_written_again() {
    let world = World::new();
    let watch = "name: $ID\nwatch: {apiVersion: v1, kind: Service, selector: $ID}";
    world.rule("a.yaml", &format!("{watch}\nstatus: {{loadBalancer: {{ingress: [{{ip: 192.0.2.7}}]}}}}"));
    let mut engine = world.run();
    world.apply("{apiVersion: v1, kind: Service, metadata: {name: a, labels: {$ID: x}}, spec: {type: LoadBalancer, ports: [{port: 80}]}}");
    world.wait("service/a", "/status/loadBalancer/ingress/0/ipMode", "VIP");
    engine.assert_quiet();
    engine.stop();
    let engine = world.run();
    engine.settle();
    assert!(engine.user.writes().is_empty() && world.events("service/a").is_empty());
}

#[test]
fn a_copy_of_a_live_object_has_none_of_its_bookkeeping() {
    let rule = r#"
crd: {}
lookups: {source: {apiVersion: v1, kind: ConfigMap, name: source}}
children:
  copy: {template: {$merge: lookups.source, apiVersion: v1, kind: ConfigMap, metadata: {name: copy}}}"#;
    let world = World::new();
    let owner = world.apply("{apiVersion: v1, kind: Secret, metadata: {name: owner}}");
    let owner = format!("{{apiVersion: v1, kind: Secret, name: owner, uid: '{}', controller: true}}", uid(&owner));
    world.apply(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: source, ownerReferences: [{owner}], finalizers: [example.com/hold],
          annotations: {{own: kept, record.bylaw.dev/other: x, meta.helm.sh/release-name: x}}}}}}"
    ));
    world.widget_rule(rule);
    let _engine = world.run();
    world.widget("a", "");
    let (parent, copy) = (world.ready("widget/a"), world.get("configmap/copy"));
    assert_controlled_by(&copy, &parent);
    assert_eq!(Vec::from_iter(copy["metadata"]["annotations"].as_object().unwrap().keys()), ["bylaw.dev/stamp", "own"]);
    assert_eq!(copy["metadata"]["finalizers"], Value::Null);
}

#[test]
fn of_a_map_that_someone_added_only_the_key_that_clashes_goes() {
    let requests = "resources: {requests: {memory: \"{{ '1Gi' if spec.flag else '1Mi' }}\"}}\n                env:";
    let (world, _engine) = serving(&edit(WEB, "env:", requests), "size: 0");
    let limits = format!("{POD}/containers/0/resources/limits");
    world.patch("deployment/a", &format!("[{{op: add, path: {limits}, value: {{cpu: '1', memory: 512Mi}}}}]"));
    world.widget("a", "size: 0, flag: true");
    world.wait("deployment/a", &limits, json!({"cpu": "1"}));
}

#[test]
fn a_kept_value_is_removed_though_a_request_after_the_apply_fails() {
    let world = World::new();
    let account = "serviceAccountName: \"{{ 'own' if spec.flag else none }}\"\n            containers:";
    world.widget_rule(&edit(WEB, "containers:", account));
    let proxy = world.proxy();
    let _engine = world.engine().through(&proxy).start();
    world.widget("a", "size: 0, flag: true");
    world.ready("widget/a");
    proxy.inject_once(Fault::Status(500), |call| call.query.contains("dryRun"));
    world.widget("a", "size: 0");
    world.wait("deployment/a", &format!("{POD}/serviceAccountName"), Value::Null);
    assert_eq!(proxy.injected().len(), 1);
}
