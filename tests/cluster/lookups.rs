//! Lookups wake the parents that read them, and no parent reaches outside its namespace unless the rule says so.

use crate::fixtures::*;
use crate::harness::*;

const READER: &str = r#"
crd:
  spec:
    source: string | default="source"
    namespace: string
lookups:
  source: {apiVersion: v1, kind: ConfigMap, name: "{{ spec.source }}"}
children:
  copy:
    template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{ lookups.source.data.text | default('nothing') }}"}}
  account: {template: {apiVersion: v1, kind: ServiceAccount}}
status: {text: "{{ lookups.source.data.text }}"}
"#;

fn source(world: &World, metadata: &str, text: &str) {
    world.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}, data: {{text: {text}}}}}"));
}

#[test]
fn only_the_readers_of_a_missing_object_wait_for_it_and_they_follow_it() {
    let world = World::new();
    world.widget_rule(READER);
    let engine = world.run();
    world.widget("a", "");
    world.reconciling("widget/a", "Waiting", &["source"]);
    world.get("serviceaccount/a");
    assert!(world.find("configmap/a").is_none());
    engine.assert_quiet();

    for text in ["first", "second"] {
        source(&world, "name: source", text);
        world.wait("configmap/a", "/data/text", text);
        world.wait("widget/a", "/status/text", text);
    }
    let copy = world.get("configmap/a");
    world.delete("configmap/source");
    assert!(world.reconciling("widget/a", "Waiting", &["source"])["status"]["text"].is_null());
    world.untouched("configmap/a", &copy);
}

#[test]
fn an_optional_lookup_reads_as_none_until_its_object_comes() {
    let (world, _engine) =
        serving(&edit(READER, "kind: ConfigMap, name:", "kind: ConfigMap, optional: true, name:"), "");
    assert_eq!(world.get("configmap/a")["data"]["text"], "nothing");
    source(&world, "name: source", "something");
    world.wait("configmap/a", "/data/text", "something");
    world.delete("configmap/source");
    world.wait("configmap/a", "/data/text", "nothing");
}

#[test]
fn a_lookup_with_for_reads_an_object_for_each_item_unless_its_if_is_false() {
    let rule = r#"
crd: {spec: {names: "[]string", enabled: boolean | default=true}}
lookups:
  sources: {apiVersion: v1, kind: ConfigMap, if: spec.enabled, for: name in spec.names, name: "{{ name }}"}
children:
  joined:
    template:
      apiVersion: v1
      kind: ConfigMap
      data: {text: "{% for source in lookups.sources %}{{ source.data.text }};{% endfor %}"}"#;
    let (world, _engine) = serving(rule, "names: [one, two], enabled: false");
    source(&world, "name: two", "second");
    world.widget("a", "names: [two, one]");
    world.reconciling("widget/a", "Waiting", &["sources", "one"]);
    source(&world, "name: one", "first");
    world.wait("configmap/a", "/data/text", "second;first;");
    source(&world, "name: two", "changed");
    world.wait("configmap/a", "/data/text", "changed;first;");
}

#[test]
fn a_selector_gives_its_own_namespaces_objects_by_name_and_wakes_only_their_parent() {
    let rule = r#"
crd: {}
lookups:
  mine: {apiVersion: v1, kind: ConfigMap, selector: {of-$ID: "{{ metadata.name }}"}}
status: {names: "{{ lookups.mine | jsonpath('$[*].metadata.name') }}"}"#;
    let (world, engine) = serving(rule, "");
    for other in 0..20 {
        world.widget(&format!("other-{other}"), "");
    }
    until("every parent to be ready", || engine.metric("bylaw_parents", &[r#"state="ready""#]) == 21.0);
    engine.settle();
    let before = engine.metric("bylaw_reconciles_total", &[]);

    world.add_namespace("other");
    source(&world, "name: far, namespace: $NS-other, labels: {of-$ID: a}", "x");
    source(&world, "name: second, labels: {of-$ID: a}", "x");
    source(&world, "name: first, labels: {of-$ID: a}", "x");
    world.wait("widget/a", "/status/names", json!(["first", "second"]));
    world.patch("configmap/first", "metadata: {labels: null}");
    world.wait("widget/a", "/status/names", json!(["second"]));
    engine.settle();
    let woken = engine.metric("bylaw_reconciles_total", &[]) - before;
    assert!(woken < 20.0, "{woken} reconciles for three changes");
}

#[test]
fn a_lookup_leaves_the_parents_namespace_only_if_the_rule_says_so() {
    let world = World::new();
    world.add_namespace("other");
    source(&world, "name: source", "near");
    source(&world, "name: source, namespace: $NS-other", "far");
    let rule = edit(READER, "kind: ConfigMap, name:", r#"kind: ConfigMap, namespace: "{{ spec.namespace }}", name:"#);
    world.widget_rule(&rule);
    let engine = world.run();
    world.widget("a", "namespace: $NS-other");
    world.stalled("widget/a", "RenderFailed", &["lookups.source", "crossNamespace"]);
    assert!(engine.user.requests().iter().all(|request| request.namespace != world.fill("$NS-other")));

    world.widget_rule(&edit(&rule, "kind: ConfigMap, namespace:", "kind: ConfigMap, crossNamespace: true, namespace:"));
    world.wait("configmap/a", "/data/text", "far");
}

#[test]
fn a_name_that_looks_like_a_path_stays_in_the_parents_namespace() {
    let world = World::new();
    world.add_namespace("other");
    source(&world, "name: source, namespace: $NS-other", "far");
    world.widget_rule(READER);
    let engine = world.run();
    world.widget("a", "source: ../../$NS-other/configmaps/source");
    world.wait_for("widget/a", "not to be ready", |parent| condition(parent, "Ready")["status"] == "False");
    world.stays_absent("configmap/a");
    let requests = engine.user.requests();
    assert!(requests.iter().all(|request| !request.uri.contains("/../")), "{requests:#?}");
}

#[test]
fn a_child_leaves_the_parents_namespace_only_if_the_rule_says_so() {
    let world = World::new();
    world.add_namespace("other");
    let rule = edit(CONFIG, "data:", r#"metadata: {namespace: "{{ spec.text }}"}, data:"#);
    world.widget_rule(&rule);
    let _engine = world.run();
    world.widget("a", "text: $NS-other");
    world.stalled("widget/a", "RenderFailed", &["children.config", "crossNamespace"]);
    assert!(world.find("configmap/a@$NS-other").is_none());

    world.widget_rule(&edit(&rule, "  config:\n", "  config:\n    crossNamespace: true\n"));
    world.ready("widget/a");
    let child = world.get("configmap/a@$NS-other");
    assert!(child["metadata"]["ownerReferences"].is_null());
    world.delete("configmap/a@$NS-other");
    world.replaced("configmap/a@$NS-other", &child);
    world.delete("widget/a");
    world.gone("configmap/a@$NS-other");
    world.gone("widget/a");
}
