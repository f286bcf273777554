//! A generated value outlasts every change of the rule, its loss is reported, and no Secret's value shows in a name.

use crate::fixtures::*;
use crate::harness::*;

const GENERATE: &str = "    generate: {password: {}}\n";
const LOGIN: &str = "
crd: {}
children:
  login:
    template: {apiVersion: v1, kind: Secret, stringData: {user: app}}
";

#[test]
fn a_generated_value_stays_retained_when_it_leaves_the_rule_with_or_without_the_record() {
    for record in ["{}", "null"] {
        let (world, mut engine) = serving(&[LOGIN, GENERATE].concat(), "");
        let password = world.get("secret/a")["data"]["password"].take();
        engine.stop();
        world.patch("widget/a/status", &format!("status: {{bylaw: {record}}}"));
        world.widget_rule(&edit(LOGIN, "user: app", "user: two words"));
        let engine = world.run();
        let secret = world.wait("secret/a", "/data/user", "dHdvIHdvcmRz");
        assert_eq!((&secret["data"]["password"], &secret["metadata"]["ownerReferences"]), (&password, &Value::Null));

        engine.reload(|| world.widget_rule(&edit(LOGIN, "user: app", "password: placeholder")));
        world.warned("widget/a", "GeneratedValueKept", &["password"]);
        world.wait("secret/a", "/data", json!({"password": password}));
        world.patch("secret/a", "data: {password: null}");
        world.wait("secret/a", "/data/password", "cGxhY2Vob2xkZXI=");
    }
}

#[test]
fn a_value_that_is_made_again_is_a_warning_and_a_first_one_is_not() {
    let (world, engine) = serving(&[LOGIN, GENERATE].concat(), "");
    engine.reload(|| world.widget_rule(&[LOGIN, &edit(GENERATE, "{}", "{}, token: {}")].concat()));
    world.wait_for("secret/a", "to have the token", |secret| secret["data"]["token"].is_string());
    engine.settle();
    assert_eq!(world.events("widget/a"), [] as [Value; 0]);
    world.patch("secret/a", "data: {token: null}");
    world.warned("widget/a", "Regenerated", &["children.login", "for token,"]);
    world.delete("secret/a");
    world.warned("widget/a", "Regenerated", &["password, token"]);
}

#[test]
fn a_secrets_value_names_no_child_and_is_hidden_where_it_names_a_lookup() {
    let rule = r#"
crd: {}
lookups:
  keys: {apiVersion: v1, kind: Secret, name: keys}
  named: {apiVersion: v1, kind: ConfigMap, name: "{{ lookups.keys.data.target | b64decode | lower }}"}
children:
  reader: {template: {apiVersion: v1, kind: ConfigMap, data: "{{ lookups.named.data }}"}}
  leak:
    for: value in [lookups.keys.data.target | b64decode | reverse | lower]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ value }}"}}
  fine:
    for: key in lookups.keys.data
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ key }}"}}"#;
    let world = World::new();
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {target: HUNTER}}");
    world.widget_rule(rule);
    let engine = world.run();
    world.widget("a", "");
    let parts =
        ["children.leak: its name would show a Secret's value", "waiting for ConfigMap [secret] (lookups.named)"];
    let parent = world.stalled("widget/a", "RenderFailed", &parts);
    world.get("configmap/target");
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {target: HUNTER_}}");
    let invalid = world.stalled("widget/a", "RenderFailed", &["lookups.named: the name or namespace"]);
    engine.settle();
    let shown =
        format!("{parent} {invalid} {} {}", engine.log(), json!([world.events("widget/a"), world.list("configmap")]));
    assert!(!shown.contains("hunter") && !shown.contains("retnuh"), "{shown}");
}
