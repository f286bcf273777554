//! Which objects a rule serves: cluster-scoped, built-in and foreign kinds, selectors, namespaces, two rules on a kind.

use crate::fixtures::*;
use crate::harness::*;

/// A ServiceAccount for each labelled ConfigMap.
const ON_CONFIG_MAPS: &str = r#"
name: $ID
watch: {apiVersion: v1, kind: ConfigMap, selector: {$ID: "yes"}}
children:
  account: {template: {apiVersion: v1, kind: ServiceAccount}}
"#;

const LABELLED: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {$ID: 'yes'}}}";

#[test]
fn a_cluster_scoped_parent_makes_a_namespace_fills_it_and_leaves_it_behind() {
    let world = World::new();
    world.rule(
        "tenant.yaml",
        r#"
name: $ID
watch: {apiVersion: $GROUP/v1, kind: ClusterWidget}
crd: {scope: Cluster}
children:
  namespace: {template: {apiVersion: v1, kind: Namespace}}
  config:
    after: [namespace]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: "{{ metadata.name }}"}}"#,
    );
    let engine = world.run();
    world.apply("{apiVersion: $GROUP/v1, kind: ClusterWidget, metadata: {name: $NS-tenant}}");
    let parent = world.ready("clusterwidget/$NS-tenant");
    assert!(parent["metadata"]["finalizers"].is_null());
    let child = world.get("configmap/settings@$NS-tenant");
    assert_controlled_by(&child, &parent);
    assert!(world.get("namespace/$NS-tenant")["metadata"]["ownerReferences"].is_null());
    world.delete("configmap/settings@$NS-tenant");
    world.replaced("configmap/settings@$NS-tenant", &child);
    engine.assert_quiet();
}

#[test]
fn a_built_in_parent_that_stops_matching_the_selector_is_pruned_and_released() {
    let world = World::new();
    world.rule("accounts.yaml", &[ON_CONFIG_MAPS, "finalize: {}"].concat());
    let other = world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    let engine = world.run();
    let parent = world.apply(LABELLED);
    assert_controlled_by(&world.appears("serviceaccount/a"), &parent);
    engine.assert_quiet();
    assert_eq!(world.get("configmap/other"), other);

    world.patch("configmap/a", "metadata: {labels: null}");
    world.gone("serviceaccount/a");
    world.wait("configmap/a", "/metadata/finalizers", Value::Null);
    world.wait("configmap/a", "/metadata/annotations", Value::Null);
}

#[test]
fn a_parent_that_stopped_matching_while_the_engine_was_down_is_pruned() {
    let world = World::new();
    world.rule("accounts.yaml", ON_CONFIG_MAPS);
    let mut engine = world.run();
    world.apply(LABELLED);
    world.appears("serviceaccount/a");
    world.apply(&edit(LABELLED, "name: a", "name: unrecorded"));
    world.appears("serviceaccount/unrecorded");
    engine.settle();
    engine.stop();
    world.patch("configmap/a", "metadata: {labels: null}");
    // As if the engine had died between writing the child and the record.
    world.patch("configmap/unrecorded", "metadata: {labels: null, annotations: null}");
    let _engine = world.run();
    world.gone("serviceaccount/a");
    world.gone("serviceaccount/unrecorded");
}

#[test]
fn the_children_of_a_namespace_default_into_it() {
    let world = World::new();
    let rule = edit(ON_CONFIG_MAPS, r#"ConfigMap, selector: {$ID: "yes"}"#, r#"Namespace, selector: "$ID in (a, b)""#);
    world.rule("accounts.yaml", &rule);
    let _engine = world.run();
    let namespace = world.patch("namespace/$NS", "metadata: {labels: {$ID: b}}");
    assert_controlled_by(&world.appears("serviceaccount/$NS"), &namespace);
    assert_eq!(world.get("namespace/$NS")["status"], namespace["status"]);
}

#[test]
fn a_rule_on_a_foreign_kind_writes_only_the_status_that_it_declares() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", "status: {}"));
    world.widget("a", "text: hello");
    let theirs = "{type: Theirs, status: 'True', reason: Theirs, message: ''}";
    world.patch("widget/a/status", &format!("status: {{phase: theirs, conditions: [{theirs}]}}"));
    world.widget_rule(
        r#"
status: {echo: "{{ spec.text }}"}
conditions: {Ours: {when: "true", reason: Always}}"#,
    );
    let engine = world.run();
    let parent = world.wait("widget/a", "/status/echo", "hello");
    assert_eq!(Vec::from_iter(parent["status"].as_object().unwrap().keys()), ["conditions", "echo", "phase"]);
    assert_eq!(*condition(&parent, "Theirs"), world.parse(theirs));
    assert_eq!(condition(&parent, "Ours")["status"], "True");
    assert!(condition(&parent, "Ready").is_null());
    engine.assert_quiet();
}

#[test]
fn two_rules_on_one_kind_each_keep_their_own_children() {
    let (world, engine) = serving(CONFIG, "");
    let second = format!("name: $ID-second\nwatch: {{apiVersion: $GROUP/v1, kind: Widget}}\nchildren:{EXTRA}");
    world.rule("second.yaml", &second);
    world.widget("a", "extra: true");
    assert_eq!(world.appears("configmap/a-extra")["metadata"]["labels"]["bylaw.dev/rule"], world.fill("$ID-second"));
    world.ready("widget/a");
    engine.assert_quiet();
    let watches = engine.user.requests().into_iter().filter(|it| it.verb == "watch" && it.resource == "configmaps");
    assert_eq!(watches.count(), 1);

    let kept = world.get("configmap/a");
    world.widget("a", "extra: false");
    world.gone("configmap/a-extra");
    assert_eq!(world.get("configmap/a"), kept);

    engine.after_logging("rule failed", || world.rule("second.yaml", &[&second, "status: {mine: true}"].concat()));
    assert_serves(&world, "alone");
    assert!(world.get("widget/a")["status"]["mine"].is_null());
}

#[test]
fn watch_namespace_limits_the_engine_and_its_requests_to_those_namespaces() {
    let world = World::new();
    world.add_namespace("in");
    world.add_namespace("out");
    world.widget_rule(CONFIG);
    let engine = world.engine().env("WATCH_NAMESPACE", "$NS, $NS-in").start();
    for namespace in ["$NS-out", "$NS-in", "$NS"] {
        world.apply(&format!("{{apiVersion: $GROUP/v1, kind: Widget, metadata: {{name: a, namespace: {namespace}}}}}"));
    }
    world.ready("widget/a");
    world.ready("widget/a@$NS-in");
    world.stays_absent("configmap/a@$NS-out");
    let allowed = [world.fill("$NS"), world.fill("$NS-in")];
    for request in engine.user.requests().iter().filter(|it| ["widgets", "configmaps"].contains(&&*it.resource)) {
        assert!(allowed.contains(&request.namespace), "{request:#?}");
    }

    drop(engine);
    let _engine = world.engine().env("WATCH_NAMESPACE", "").start();
    world.ready("widget/a@$NS-out");
}
