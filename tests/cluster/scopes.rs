//! `scope`, and lookups in every namespace.

use crate::fixtures::*;
use crate::harness::*;

#[test]
fn a_lookup_in_every_namespace_follows_them_all_and_a_parent_cannot_ask_for_that() {
    let rule = r#"
crd: {spec: {in: string}}
lookups:
  all: {apiVersion: v1, kind: ConfigMap, namespace: "*", crossNamespace: true, selector: {of: $ID}}
  some: {if: spec.in, apiVersion: v1, kind: ConfigMap, namespace: "{{ spec.in }}", crossNamespace: true, selector: {of: $ID}}
status:
  all: "{{ lookups.all | map(attribute='metadata.namespace') | sort | join(' ') }}"
  some: "{{ lookups.some | length }}"
"#;
    let (world, _engine) = serving(rule, "");
    world.add_namespace("far");
    for namespace in ["$NS", "$NS-far"] {
        world.apply(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, namespace: {namespace}, labels: {{of: $ID}}}}}}"
        ));
    }
    world.wait("widget/a", "/status/all", world.fill("$NS $NS-far"));
    world.widget("a", "in: '*'");
    world.stalled("widget/a", "RenderFailed", &["`*` cannot be a namespace's name"]);
}

#[test]
fn a_scope_that_the_cluster_contradicts_stalls_the_parent_and_writes_nothing() {
    let world = World::new();
    world.apply(&foreign_crd("Gizmo", ""));
    world.widget_rule("crd: {}\nchildren: {g: {scope: Cluster, crossNamespace: true, template: {apiVersion: $GROUP/v1, kind: Gizmo}}}");
    let _engine = world.run();
    world.widget("a", "");
    world.stalled("widget/a", "RenderFailed", &["`scope` for Gizmo is wrong", "Namespaced"]);
    assert_eq!(world.list("gizmo").len(), 0);
}
