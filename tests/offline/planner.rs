//! What the planner decides, on fixtures.

use bylaw::plan::{Outcome, Preview, Reason, State};
use serde_json::{Value, json};

use crate::planning::*;

const ORDERED: &str = r#"
crd: {spec: {extra: boolean | default=false, text: string | default=a}}
children:
  last: {after: [task, extra], template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{ spec.text }}"}}}
  extra: {if: spec.extra, template: {apiVersion: v1, kind: Secret}}
  task: {ready: self.status.done, template: {apiVersion: test.example/v1, kind: Task}}
status: {done: "{{ children.task.status.done }}"}
"#;

fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    bylaw::object::json::merge(&mut object, parse(rest));
    object
}

fn done_task() -> Value {
    object("test.example/v1", "Task", "a", "status: {done: true}")
}

fn written(outcome: &Outcome) -> Vec<&str> {
    outcome.changes.iter().map(|change| change.id.as_str()).collect()
}

fn first_pass(rule: &str, spec: Value, objects: &[Value]) -> Outcome {
    plan(&load(rule), &widget(spec), objects, Preview::FirstPass)
}

#[test]
fn a_child_waits_until_those_before_it_are_ready_or_unwanted() {
    let waiting = first_pass(ORDERED, json!({}), &[]);
    assert_eq!((waiting.state, written(&waiting)), (State::Progressing, vec!["task"]));
    assert_says(&waiting.problems[1].message, &["children.last", "waiting for children.task"]);
    assert_eq!(waiting.status["done"], Value::Null);

    let ready = first_pass(ORDERED, json!({}), &[done_task()]);
    assert_eq!((ready.state, written(&ready)), (State::Ready, vec!["task", "last"]));
    assert_eq!(ready.status["done"], true);
}

#[test]
fn a_cycle_is_a_load_error_that_prints_it() {
    let errors = try_load("vars: {a: '{{ vars.b }}', b: '{{ vars.a }}'}").unwrap_err();
    assert_says(&errors, &["vars.a -> vars.b -> vars.a"]);
}

#[test]
fn a_parent_that_the_server_would_refuse_gives_each_fault() {
    let set = load("crd: {spec: {size: integer | required=true, text: string | maxLength=1}}");
    let fixtures = bylaw::plan::Fixtures::new(&set.rules, "default", Vec::new());
    let faults = fixtures.plan(&operator(&set), &widget(json!({"text": "long"})), Preview::FirstPass).unwrap_err();
    assert_says(&faults.join("\n"), &["spec.size: is required", "spec.text"]);
}

#[test]
fn only_the_readers_of_a_missing_lookup_wait_and_a_selector_gives_its_namespace_by_name() {
    let rule = r#"
lookups:
  one: {apiVersion: v1, kind: ConfigMap, name: missing}
  many: {apiVersion: v1, kind: Pod, selector: {app: a}}
children:
  reader: {template: {apiVersion: v1, kind: Secret, data: "{{ lookups.one.data }}"}}
  other: {template: {apiVersion: v1, kind: ConfigMap}}
status: {pods: "{{ lookups.many | map(attribute='metadata.name') }}"}
"#;
    let pod = |name, metadata| object("v1", "Pod", name, &format!("metadata: {{{metadata}}}"));
    let pods = [
        pod("z", "labels: {app: a}"),
        pod("b", "labels: {app: a}"),
        pod("c", "labels: {app: c}"),
        pod("d", "labels: {app: a}, namespace: other"),
    ];
    let outcome = first_pass(rule, json!({}), &pods);
    assert_eq!(written(&outcome), ["other"]);
    assert_eq!(outcome.status["pods"], json!(["b", "z"]));
}

#[test]
fn a_child_that_fails_to_render_stalls_its_parent_and_its_siblings_go_on() {
    let rule = r#"
children:
  bad: {template: {apiVersion: v1, kind: ConfigMap, data: {a: "x{{ spec.no }}"}}}
  good: {template: {apiVersion: v1, kind: Secret}}
"#;
    let outcome = first_pass(rule, json!({}), &[]);
    assert_eq!((outcome.state, outcome.problems[0].reason), (State::Stalled, Reason::RenderFailed));
    assert_eq!(written(&outcome), ["good"]);
}

#[test]
fn a_child_outside_its_parents_namespace_needs_the_rules_word_and_has_no_owner() {
    let rule = "children: {a: {template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: '{{ spec.to }}'}}}}";
    let spec = json!({"to": "kube-system"});
    let refused = first_pass(rule, spec.clone(), &[]);
    assert!(refused.changes.is_empty());
    assert_says(&refused.problems[0].message, &["crossNamespace"]);
    let allowed = first_pass(&rule.replace("{template", "{crossNamespace: true, template"), spec, &[]);
    let metadata = &allowed.rendered[0].manifest["metadata"];
    assert_eq!((&metadata["namespace"], &metadata["ownerReferences"]), (&json!("kube-system"), &Value::Null));
}

#[test]
fn a_stored_value_wins_over_a_generated_one_and_its_secret_is_retained() {
    let rule =
        "children: {a: {generate: {old: {length: 8}, new: {length: 9}}, template: {apiVersion: v1, kind: Secret}}}";
    let outcome = first_pass(rule, json!({}), &[object("v1", "Secret", "a", "stringData: {old: kept}")]);
    let secret = &outcome.rendered[0].manifest;
    assert_eq!(secret["data"], json!({"old": "a2VwdA==", "new": "Z2VuZXJhdGVk"}));
    assert_eq!(secret["metadata"]["annotations"]["bylaw.dev/delete"], "retain");
    assert_eq!(secret["metadata"]["ownerReferences"], Value::Null);
}

#[test]
fn an_edit_writes_only_the_child_that_it_changes_and_a_paused_parent_none() {
    let set = load(ORDERED);
    let mut stage = Stage::new(&set, vec![widget(json!({})), done_task()]);
    assert_eq!(stage.pass(&set, 0), ["write Task/a", "write ConfigMap/a", "report Widget/a"]);
    stage.edit(&json!({"spec": {"text": "b"}}));
    assert_eq!(stage.pass(&set, 1), ["write ConfigMap/a", "report Widget/a"]);
    stage.edit(&json!({"spec": {"text": "c"}, "metadata": {"annotations": {"bylaw.dev/paused": "true"}}}));
    assert_eq!(stage.pass(&set, 2), ["report Widget/a"]);
}

#[test]
fn a_child_that_is_no_longer_wanted_is_pruned_but_not_one_that_fails_to_render() {
    let set = load(ORDERED);
    let mut stage = Stage::new(&set, vec![widget(json!({"extra": true})), done_task()]);
    stage.pass(&set, 0);
    let failing = load(&ORDERED.replace("if: spec.extra", "if: none | required"));
    assert_eq!(stage.pass(&failing, 1), ["report Widget/a"]);
    stage.edit(&json!({"spec": {"extra": false}}));
    assert_eq!(stage.pass(&set, 2), ["delete Secret/a", "report Widget/a"]);
}

#[test]
fn a_record_from_a_later_release_stops_all_writes_to_children() {
    let set = load(ORDERED);
    let mut stage = Stage::new(&set, vec![widget(json!({}))]);
    stage.edit(&json!({"status": {"bylaw": {"version": 3, "rule": "widget"}}}));
    assert_eq!(stage.pass(&set, 0), ["report Widget/a"]);
    let status = &stage.parent()["status"];
    assert_eq!(status["bylaw"]["version"], 3);
    assert_says(&status["conditions"].to_string(), &["RecordUnreadable"]);
}

#[test]
fn a_ready_expression_is_not_judged_by_a_status_from_before_the_last_change() {
    let problems = |ready: &str, seen: u8| {
        let set = load(&format!(
            "children: {{a: {{ready: '{ready}', template: {{apiVersion: test.example/v1, kind: Thing}}}}}}"
        ));
        let thing = json!({
            "apiVersion": "test.example/v1", "kind": "Thing", "metadata": {"name": "a", "generation": 2},
            "status": {"up": true, "observedGeneration": seen},
        });
        plan(&set, &widget(json!({})), &[thing], Preview::FirstPass).problems.len()
    };
    assert_eq!([problems("self.status.up", 1), problems("self.status.up", 2)], [1, 0]);
    assert_eq!([problems("true", 1), problems("self.status.observedGeneration", 1)], [0, 0]);
}

#[test]
fn a_secret_with_generated_values_cannot_be_recreated() {
    let rule = "children: {a: {update: recreate, generate: {key: {}}, template: {apiVersion: v1, kind: Secret}}}";
    assert_says(&try_load(rule).unwrap_err(), &["cannot be recreated", "a Secret of their own"]);
}

#[test]
fn a_parent_is_planned_again_when_the_reply_to_its_status_shows_a_field_that_the_watch_had_pruned() {
    let set = load("crd: {spec: {text: string}}");
    let again_in = |seen: serde_json::Value| {
        let mut stage = Stage::new(&set, vec![widget(json!({"text": "new"}))]);
        stage.plan_as_seen(&set, &bylaw::object::Object::new(widget(seen)), 0).again_in
    };
    assert_eq!(again_in(json!({})), Some(std::time::Duration::ZERO));
    assert_eq!(again_in(json!({"text": "new"})), None);
}

#[test]
fn no_filter_brings_a_secrets_value_into_the_status_or_a_condition() {
    let rule = r#"
crd: {}
lookups: {all: {apiVersion: v1, kind: Secret, selector: {}}}
vars:
  one: "{{ lookups.all | first }}"
  url: "pg://u:{{ vars.one.data.long | b64decode | trim | urlencode }}@h"
status:
  name: "{{ vars.one.metadata.name }}"
  raw: "{{ vars.one.data.long }}"
  url: "{{ vars.url }}"
  length: "{{ vars.one.data.long | b64decode | length }}"
  pin: "{% for it in lookups.all %}pin={{ it.data.short | b64decode }}{% endfor %}"
conditions:
  Known: {when: "vars.one.data.short | b64decode == '123'", message: "{{ vars.one.data.long | b64decode | upper }}"}
"#;
    let secret = object("v1", "Secret", "login", r#"stringData: {long: "sword@fish\n", short: "123"}"#);
    let status = first_pass(rule, json!({}), &[secret]).status;
    let shown = ["name", "raw", "url", "pin"].map(|key| &status[key]);
    assert_eq!(shown, ["login", "[secret]", "pg://u:%5Bsecret%5D@h", "pin=[secret]"]);
    assert_eq!(status["length"], 11);
    let known = status["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Known").unwrap();
    assert_eq!([&known["status"], &known["message"]], ["True", "[SECRET]"]);
}

#[test]
fn a_secrets_value_that_a_child_holds_does_not_reach_the_status() {
    let rule = r#"
crd: {}
children:
  login:
    generate: {key: {}}
    template: {apiVersion: v1, kind: Secret, metadata: {annotations: {sum: "{{ generated.key | sha256 }}"}}}
  copy: {template: {apiVersion: v1, kind: ConfigMap, data: {name: "{{ children.login.data.key | b64decode }}"}}}
status:
  sum: "{{ children.login.metadata.annotations.sum }}"
  copy: "{{ children.copy.data.name }}"
  name: "{{ children.login.metadata.name }}"
"#;
    let status = first_pass(rule, json!({}), &[]).status;
    assert_eq!(["sum", "copy", "name"].map(|key| &status[key]), ["[secret]", "[secret]", "a"]);
}

#[test]
fn someone_elses_kind_is_cluster_scoped_where_cross_namespace_names_no_namespace() {
    let rule = r#"
lookups: {issuer: {apiVersion: certs.example/v1, kind: Issuer, name: main, crossNamespace: true}}
children:
  copy:
    crossNamespace: true
    template: {apiVersion: certs.example/v1, kind: Issuer, spec: "{{ lookups.issuer.spec }}"}"#;
    let outcome = first_pass(rule, json!({}), &[object("certs.example/v1", "Issuer", "main", "spec: {a: 1}")]);
    let child = &outcome.rendered[0].manifest;
    assert_eq!((&child["metadata"]["namespace"], &child["spec"]), (&Value::Null, &json!({"a": 1})));

    let in_namespace = format!("crd: {{}}{}", rule.replace("    crossNamespace: true\n", ""));
    let outcome = first_pass(&in_namespace, json!({}), &[object("certs.example/v1", "Issuer", "main", "spec: {}")]);
    assert_eq!(outcome.rendered[0].manifest["metadata"]["namespace"], "default");
}

#[test]
fn a_number_in_a_selector_keeps_its_spelling() {
    let rule = "lookups: {all: {apiVersion: v1, kind: Pod, selector: {v: 1.10}}}\ncrd: {}\nstatus: {name: '{{ lookups.all[0].metadata.name }}'}";
    let pods = [("a", "1.1"), ("b", "1.10")]
        .map(|(name, v)| object("v1", "Pod", name, &format!("metadata: {{labels: {{v: '{v}'}}}}")));
    assert_eq!(first_pass(rule, json!({}), &pods).status["name"], "b");
    assert_ne!(load(rule).rules[0].digest, load(&rule.replace("1.10", "1.1")).rules[0].digest);
    let set = bylaw::rule::RuleSet::from_text("a.yaml", "watch: {apiVersion: v1, kind: Pod, selector: {v: 1.10}}");
    assert_eq!(set.rules[0].watch.selector.to_string(), "v=1.10");
}
