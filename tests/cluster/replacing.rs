//! `update: recreate` deletes as a last resort, and nothing that the old object holds stops a rightful replacement.

use crate::fixtures::*;
use crate::harness::*;

const RECREATE: &str = "  config:\n    update: recreate\n";

fn frozen_config(keys: &str) -> String {
    edit(&edit(CONFIG, "data:", "immutable: true, data:"), "  config:\n", &format!("{RECREATE}{keys}"))
}

#[test]
fn a_change_freeze_is_not_gone_round_though_it_repeats_the_words_of_a_value() {
    let (world, _engine) = serving(&edit(CONFIG, "  config:\n", RECREATE), "");
    let child = world.get("configmap/a");
    refuse_changes(&world, "configmap/a", "/data/text", "'change freeze: ' + object.data.text");
    world.widget("a", "text: this field is immutable");
    world.stalled("widget/a", "Forbidden", &["change freeze"]);
    world.untouched("configmap/a", &child);

    world.kubectl("delete validatingadmissionpolicybinding $ID");
    world.ready("widget/a");
    assert_eq!(uid(&world.get("configmap/a")), uid(&child));
}

#[test]
fn a_field_that_admission_calls_immutable_is_replaced_with_an_event_and_a_logged_reason() {
    let (world, engine) = serving(&edit(CONFIG, "  config:\n", RECREATE), "");
    let child = world.get("configmap/a");
    refuse_changes(&world, "configmap/a", "/data/text", "'data.text is immutable'");
    world.widget("a", "text: next");
    assert_eq!(world.replaced("configmap/a", &child)["data"]["text"], "next");
    until("the Event", || world.events("widget/a").iter().any(|event| event["reason"] == "Recreated"));
    engine.wait_for_log("its rendering changed, and a field is immutable");
}

#[test]
fn a_retained_child_is_not_replaced_and_the_parent_gives_the_cure() {
    let (world, _engine) = serving(&frozen_config("    delete: retain\n"), "");
    let child = world.get("configmap/a");
    world.widget("a", "text: next");
    world.stalled("widget/a", "Invalid", &["immutable", "it is retained", "delete it"]);
    world.untouched("configmap/a", &child);
}

#[test]
fn neither_drift_nor_a_lost_record_is_grounds_but_the_next_change_is() {
    let rule = edit(CONFIG, "  config:\n", RECREATE);
    let (world, mut engine) = serving(&rule, "");
    engine.stop();
    let edited = world.patch("configmap/a", "{immutable: true, data: {text: theirs}}");
    for record in ["{}", "null"] {
        world.patch("widget/a/status", &format!("status: {{conditions: null, bylaw: {record}}}"));
        let mut engine = world.run();
        world.stalled("widget/a", "Invalid", &["not known to have changed"]);
        engine.stop();
        assert_eq!(world.get("configmap/a"), edited);
    }
    let _engine = world.run();
    world.widget("a", "text: next");
    world.replaced("configmap/a", &edited);
}

#[test]
fn a_child_whose_creation_got_no_answer_is_replaced_when_it_changes() {
    let world = World::new();
    world.widget_rule(&frozen_config(""));
    let proxy = world.proxy();
    let _engine = world.engine().through(&proxy).start();
    let mut is_first = true;
    proxy.inject(move |call| {
        let is_child = call.is_write() && call.is_about("configmaps");
        is_child.then(|| if std::mem::take(&mut is_first) { Fault::LoseReply } else { Fault::Status(500) })
    });
    world.widget("a", "");
    let first = world.appears("configmap/a");
    world.widget("a", "text: next");
    world.reconciling("widget/a", "RequestFailed", &[]);
    proxy.heal();
    world.replaced("configmap/a", &first);
}

#[test]
fn a_full_quota_and_a_node_port_that_the_old_object_holds_stop_no_replacement() {
    let service = r#"
  door:
    update: recreate
    template:
      apiVersion: v1
      kind: Service
      spec: {type: LoadBalancer, loadBalancerClass: "example.com/{{ spec.text }}", ports: [{port: 80, nodePort: 30077}]}
    ready: "true""#;
    let (world, _engine) = serving(&[&frozen_config(""), service].concat(), "");
    let (config, door) = (world.get("configmap/a"), world.get("service/a"));
    let hard = "{count/services: '1', services.nodeports: '1', services.loadbalancers: '1'}";
    world.apply(&format!("{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {hard}}}}}"));
    // In place of the quota controller.
    let count =
        |used: &str| drop(world.patch("resourcequota/q/status", &format!("status: {{hard: {hard}, used: {used}}}")));
    count(hard);
    world.widget("a", "text: next");
    world.replaced("configmap/a", &config);
    until("the old Service to go", || world.find("service/a").is_none_or(|now| uid(&now) != uid(&door)));
    if world.find("service/a").is_none() {
        count(&hard.replace('1', "0"));
    }
    assert_eq!(world.replaced("service/a", &door)["spec"]["ports"][0]["nodePort"], 30077);
    world.ready("widget/a");
}

#[test]
fn a_replaced_stateful_set_keeps_its_pods_claims_and_scale() {
    let rule = r#"
crd: {spec: {size: string}}
children:
  db:
    update: recreate
    ignore: [.spec.replicas]
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      spec:
        replicas: 1
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
        selector: {matchLabels: {app: a}}
        template: {metadata: {labels: {app: a}}, spec: {containers: [{name: db, image: db}]}}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "{{ spec.size }}"}}}}"#;
    let (world, _engine) = serving(rule, "size: 1Gi");
    world.patch("statefulset/a/scale", "spec: {replicas: 2}");
    world.wait("statefulset/a", "/status/readyReplicas", 2);
    let [set, pod, claim] = ["statefulset/a", "pod/a-1", "claim/data-a-1"].map(|reference| world.get(reference));
    world.widget("a", "size: 2Gi");
    after_collection("a new StatefulSet", || {
        world.find("statefulset/a").filter(|it| uid(it) != uid(&set)).ok_or_else(String::new)
    });
    world.ready("widget/a");
    world.survives("claim/data-a-1", &claim);
    assert_eq!(uid(&world.get("pod/a-1")), uid(&pod));
}

#[test]
fn a_freeze_that_calls_everything_immutable_is_a_freeze() {
    let (world, _engine) = serving(&edit(CONFIG, "  config:\n", RECREATE), "");
    let child = world.get("configmap/a");
    add_policy(&world, "configmaps", "UPDATE", "false", "'production is immutable until Monday'");
    let path = format!("{}?dryRun=All", world.path("configmap/a"));
    until("the policy to hold", || {
        world.send(http::Method::PATCH, &path, "application/merge-patch+json", &json!({})).is_err()
    });
    world.widget("a", "text: next");
    world.stalled("widget/a", "Forbidden", &["until Monday"]);
    world.untouched("configmap/a", &child);
}
