//! The CRDs that the engine installs, as the API server and kubectl see them, and those that it leaves alone.

use crate::fixtures::*;
use crate::harness::*;

const CRD: &str = "crd/widgets.$GROUP";
const SPEC_FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

#[test]
fn the_server_defaults_and_validates_a_parent_as_the_schema_says() {
    let rule = r#"
crd:
  shortNames: [w$ID]
  categories: [all$ID]
  types:
    Port: {number: integer | required=true maximum=65535}
  spec:
    tier: string | enum="small,large" default="small"
    zone: string | immutable=true
    low: integer | default=1
    high: integer | default=2
    disk: quantity
    ports: "[]Port"
    env: "[]k8s.EnvVar"
    resources: k8s.ResourceRequirements
    sidecars: "[]k8s.Container"
    backup: {enabled: boolean | default=true}
  validations: [{rule: self.low <= self.high, message: low is above high}]"#;
    let spec = "zone: east, disk: 1Gi, env: [{name: A, value: b}], resources: {limits: {cpu: 1, memory: 1Gi}},
        sidecars: [{name: side, image: side, ports: [{containerPort: 80}]}]";
    let (world, _engine) = serving(rule, spec);
    let stored = world.get("widget/a")["spec"].clone();
    assert_eq!((&stored["tier"], &stored["backup"]), (&json!("small"), &json!({"enabled": true})));
    assert_eq!(stored["sidecars"][0]["ports"][0]["containerPort"], 80);
    assert_says(&world.kubectl("get w$ID,all$ID -o name"), &["/a"]);
    for (name, spec, cause) in [
        ("b", "tier: huge", "Unsupported value"),
        ("b", "low: 3", "low is above high"),
        ("b", "disk: plenty", "spec.disk"),
        ("b", "ports: [{}]", "Required"),
        ("b", "env: [{name: A, valeu: b}]", "valeu"),
        ("a", "zone: west", "cannot be changed"),
    ] {
        assert_says(&world.try_widget(name, spec).unwrap_err(), &[cause]);
    }
}

#[test]
fn a_plain_open_api_schema_describes_the_spec() {
    let rule = r#"
crd:
  openAPI: {type: object, properties: {text: {type: string, default: plain, maxLength: 5}}}
children: {config: {template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{ spec.text }}"}}}}"#;
    let (world, _engine) = serving(rule, "");
    assert_eq!(world.get("configmap/a")["data"]["text"], "plain");
    assert_says(&world.try_widget("a", "text: too long").unwrap_err(), &["spec.text"]);
}

#[test]
fn kubectl_scale_works_on_a_parent() {
    let scale = "crd:\n  scale: {spec: .spec.size, status: .status.replicas, selector: .status.selector}\n";
    let status =
        r#"status: {replicas: "{{ children.web.status.replicas | default(0) }}", selector: "app={{ metadata.name }}"}"#;
    let (world, _engine) = serving(&[&edit(WEB, "crd:\n", scale), status].concat(), "");
    world.kubectl("scale widget.$GROUP/a --replicas=3");
    world.wait("deployment/a", "/spec/replicas", 3);
    world.wait("widget/a/scale", "/status", json!({"replicas": 3, "selector": "app=a"}));
}

#[test]
fn a_new_field_and_its_default_reach_a_stored_parent() {
    let (world, _engine) = serving(CONFIG, "");
    let rule = edit(CONFIG, "  spec:\n", "  spec:\n    suffix: string | default=\"!\"\n");
    world.widget_rule(&edit(&rule, "{{ spec.text }}", "{{ spec.text }}{{ spec.suffix }}"));
    world.wait("configmap/a", "/data/text", "hello!");
    eventually("the new field to be accepted", || world.try_widget("a", "suffix: '?'"));
    world.wait("configmap/a", "/data/text", "hello?");
}

#[test]
fn a_change_that_would_break_stored_parents_is_refused_unless_the_rule_allows_it() {
    let (world, mut engine) = serving(CONFIG, "");
    let installed = world.get(CRD)["spec"].clone();
    let field = "    extra: boolean | default=false\n";
    for (from, to, named) in [
        (field, "    extra: string\n", "spec.extra"),
        (field, &format!("{field}    owner: string | required=true\n"), "spec.owner"),
        (r#"default="hello""#, r#"default="hello" enum="hello,bye""#, "spec.text"),
        (field, "", "spec.extra"),
    ] {
        let before = engine.logged(named);
        engine.after_logging("rule failed", || world.widget_rule(&edit(CONFIG, from, to)));
        assert!(engine.logged(named) > before, "{named} is not named");
        assert_eq!(world.get(CRD)["spec"], installed);
    }
    engine.wait_for_log("allowBreaking");
    assert_serves(&world, "still");

    engine.stop();
    world.rule("gadget.yaml", &gadget_rule());
    let engine = world.run();
    engine.wait_for_log("allowBreaking");
    assert_eq!(world.get(CRD)["spec"], installed);

    world.widget_rule(&edit(&edit(CONFIG, field, ""), "crd:\n", "crd:\n  allowBreaking: true\n"));
    world.wait(CRD, &format!("{SPEC_FIELDS}/extra"), Value::Null);
    assert_serves(&world, "allowed");
}

#[test]
fn a_crd_that_someone_else_installed_is_used_and_left_alone() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", "status: {}"));
    world.widget_rule(CONFIG);
    let engine = world.run();
    assert_serves(&world, "theirs");
    engine.assert_quiet();
    let crd = world.get(CRD);
    assert!(crd.pointer(SPEC_FIELDS).is_none() && crd["metadata"]["labels"].is_null());
}

#[test]
fn with_skip_crds_the_engine_neither_reads_nor_writes_one() {
    let (world, mut engine) = serving(CONFIG, "");
    engine.stop();
    let engine = world.engine().args("--skip-crds").start();
    assert_serves(&world, "skipped");
    assert!(engine.user.requests().iter().all(|request| request.resource != "customresourcedefinitions"));
}
