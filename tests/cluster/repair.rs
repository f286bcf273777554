//! The engine puts back what the rule sets, leaves what others add, and gets awkward changes applied.

use crate::fixtures::*;
use crate::harness::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

#[test]
fn a_changed_field_is_put_back_and_what_others_add_stays() {
    let (world, engine) = serving(CONFIG, "");
    let add = || drop(world.patch("configmap/a", "{data: {theirs: kept}, metadata: {labels: {theirs: kept}}}"));
    let writes = engine.writes_after(add);
    assert!(writes.is_empty(), "{writes:#?}");
    for change in ["data: {text: changed}", "data: {text: null}"] {
        world.patch("configmap/a", change);
        let child = world.wait("configmap/a", "/data", json!({"text": "hello", "theirs": "kept"}));
        assert_eq!(child["metadata"]["labels"]["theirs"], "kept");
    }
}

#[test]
fn what_changed_while_the_engine_was_down_is_put_back() {
    let (world, mut engine) = serving(WEB, "");
    engine.stop();
    world.delete("service/a");
    world.kubectl("scale deployment/a --replicas=2");
    let _engine = world.run();
    world.appears("service/a");
    world.wait("deployment/a", "/spec/replicas", 1);
}

#[test]
fn a_change_made_under_our_field_managers_name_is_put_back() {
    let (world, _engine) = serving(CONFIG, "");
    let mut child = world.get("configmap/a");
    child["data"]["text"] = "forged".into();
    child["metadata"].as_object_mut().unwrap().remove("managedFields");
    let path = format!("{}?fieldManager=bylaw", world.path("configmap/a"));
    world.send(http::Method::PATCH, &path, "application/apply-patch+yaml", &child).unwrap();
    world.wait("configmap/a", "/data/text", "hello");
}

#[test]
fn a_stripped_label_or_owner_reference_is_restored() {
    let (world, _engine) = serving(CONFIG, "");
    let whole = world.get("configmap/a");
    for (field, strip) in [("labels", "{bylaw.dev/child: null}"), ("labels", "null"), ("ownerReferences", "null")] {
        world.patch("configmap/a", &format!("metadata: {{{field}: {strip}}}"));
        let restored = world.wait("configmap/a", &format!("/metadata/{field}"), whole["metadata"][field].clone());
        assert_eq!(uid(&restored), uid(&whole));
    }
}

#[test]
fn a_changed_port_number_and_a_value_turned_into_a_reference_are_repaired() {
    let (world, engine) = serving(WEB, "");
    let service = world.get("service/a");
    world.patch("service/a", "[{op: replace, path: /spec/ports/0/port, value: 81}]");
    assert_eq!(uid(&world.wait("service/a", "/spec/ports", service["spec"]["ports"].clone())), uid(&service));

    let reference = "{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}";
    world.patch("deployment/a", &format!("[{{op: replace, path: {CONTAINER}/env/0, value: {reference}}}]"));
    world.wait("deployment/a", &format!("{CONTAINER}/env"), json!([{"name": "MODE", "value": "plain"}]));
    world.rolled_out("deployment/a");
    engine.settle();
    world.ready("widget/a");
    engine.assert_quiet();
}

#[test]
fn a_renamed_string_data_key_goes_and_a_changed_secret_is_repaired() {
    let (world, _engine) = serving(
        &edit(CONFIG, r#"ConfigMap, data: {text: "{{ spec.text }}"}"#, r#"Secret, stringData: {"{{ spec.text }}": v}"#),
        "text: old",
    );
    assert_eq!(world.get("secret/a")["data"], json!({"old": "dg=="}));
    world.widget("a", "text: new");
    world.wait("secret/a", "/data", json!({"new": "dg=="}));
    world.patch("secret/a", "stringData: {new: changed}");
    world.wait("secret/a", "/data", json!({"new": "dg=="}));
}

#[test]
fn two_entries_with_one_key_are_a_permanent_error_with_no_fast_retry() {
    let second = r#"{name: MODE, value: plain}, {name: "{{ 'MODE' if spec.flag else 'OTHER' }}", value: again}"#;
    let (world, engine) = serving(&edit(WEB, "{name: MODE, value: plain}", second), "");
    world.widget("a", "flag: true");
    world.stalled("widget/a", "Invalid|RenderFailed", &["children.web", "MODE"]);
    engine.assert_quiet();
    assert!(engine.writes_to("deployments").len() <= 2, "{:#?}", engine.writes_to("deployments"));
}

#[test]
fn a_deployments_strategy_turns_to_recreate_and_back() {
    let strategy = "strategy: {$if: spec.flag, type: Recreate}\n        replicas:";
    let (world, _engine) = serving(&edit(WEB, "replicas:", strategy), "");
    let first = world.get("deployment/a");
    world.widget("a", "flag: true");
    assert_eq!(uid(&world.wait("deployment/a", "/spec/strategy", json!({"type": "Recreate"}))), uid(&first));
    world.ready("widget/a");
    world.widget("a", "flag: false");
    world.wait("deployment/a", "/spec/strategy/type", "RollingUpdate");
}

#[test]
fn switching_an_autoscaler_on_causes_no_dip_and_no_fight() {
    let ignore = "  web:\n    ignore: [\"{{ '.spec.replicas' if spec.flag else none }}\"]\n";
    let (world, engine) = serving(&edit(WEB, "  web:\n", ignore), "size: 5");
    world.widget("a", "size: 1, flag: true");
    world.ready("widget/a");
    stays("there are 5 replicas", || world.get("deployment/a")["spec"]["replicas"] == 5);

    let writes = engine.writes_after(|| {
        world.patch("deployment/a/scale", "spec: {replicas: 6}");
        world.wait("deployment/a", "/status/readyReplicas", 6);
    });
    assert!(writes.iter().all(|write| write.resource == "widgets/status"), "{writes:#?}");
    let scaled_down = |event: &Value| event["message"].as_str().unwrap().contains("Scaled down");
    assert!(!world.events("deployment/a").iter().any(scaled_down));

    world.widget("a", "size: 1, flag: true, image: next");
    assert_eq!(world.wait("deployment/a", &format!("{CONTAINER}/image"), "next")["spec"]["replicas"], 6);
    world.widget("a", "size: 2, image: next");
    world.wait("deployment/a", "/spec/replicas", 2);
}

#[test]
fn a_paused_parents_children_are_not_written_until_it_is_resumed() {
    let (world, engine) = serving(&[CONFIG, EXTRA].concat(), "extra: true");
    world.patch("widget/a", "metadata: {annotations: {bylaw.dev/paused: 'true'}}");
    world.wait_for("widget/a", "to say Paused", |parent| condition(parent, "Ready")["reason"] == "Paused");
    let writes = engine.writes_after(|| {
        world.delete("configmap/a");
        world.widget("a", "text: later, extra: false");
    });
    assert!(writes.iter().all(|write| write.resource != "configmaps"), "{writes:#?}");
    world.get("configmap/a-extra");

    world.patch("widget/a", "metadata: {annotations: null}");
    world.wait("configmap/a", "/data/text", "later");
    world.gone("configmap/a-extra");
    world.ready("widget/a");
}
