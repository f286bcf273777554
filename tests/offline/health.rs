//! Health: that of well-known custom kinds, against the objects in `health.yaml`, and that which a rule describes.

use bylaw::plan::{Preview, State};
use bylaw::rule::RuleSet;
use bylaw::template::JsonPath;
use serde_json::{Value, json};

use crate::packaging::Project;
use crate::planning::{WATCH, assert_says, load, parse, plan, render, try_load, widget};

/// A condition from `Type=Status Reason @generation: message`.
fn condition(text: &str) -> Value {
    let (head, message) = text.split_once(": ").unwrap_or((text, ""));
    let mut words = head.split(['=', ' ']);
    let mut condition = json!({"type": words.next(), "status": words.next(), "message": message});
    for word in words {
        match word.strip_prefix('@') {
            Some(generation) => condition["observedGeneration"] = parse(generation),
            None => condition["reason"] = word.into(),
        }
    }
    condition
}

/// Writes out the conditions below a value.
fn spell_out(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('=') => *value = condition(text),
        Value::Array(items) => items.iter_mut().for_each(spell_out),
        Value::Object(fields) => fields.values_mut().for_each(spell_out),
        _ => {}
    }
}

/// An object `a` of generation 2, with these fields and a status as `health.yaml` writes one.
fn object(fields: &str, status: &Value) -> Value {
    let mut object = parse(fields);
    object["metadata"]["name"] = "a".into();
    object["metadata"]["generation"] = 2.into();
    if !status.is_null() {
        object["status"] = if status.is_array() { json!({"conditions": status}) } else { status.clone() };
        spell_out(&mut object["status"]);
    }
    object
}

/// The verdict on a parent's only child, and the parent's message.
fn judge(set: &RuleSet, child: Value) -> (&'static str, String) {
    let outcome = plan(set, &widget(json!({})), &[child], Preview::FirstPass);
    let verdict = match outcome.state {
        State::Ready => "ready",
        State::Stalled => "fails",
        _ => "waits",
    };
    (verdict, outcome.problems.first().map(|problem| problem.message.clone()).unwrap_or_default())
}

/// What is wrong with the verdict on a row, or with the parent's quote of its messages.
fn mistake(name: &str, row: &Value) -> Option<String> {
    let (kind, group) = name.split_once('.').unwrap();
    let set = rule("", &format!("apiVersion: {group}/v1, kind: {kind}"), "");
    let mut fields = row.get(2).cloned().unwrap_or_default();
    fields["apiVersion"] = format!("{group}/v1").into();
    fields["kind"] = kind.into();
    let child = object(&fields.to_string(), &row[1]);
    let messages: JsonPath = "$..message".parse().unwrap();
    let (verdict, said) = judge(&set, child.clone());
    let is_quoted = messages.find(&child).unwrap().iter().all(|message| said.contains(message.as_str().unwrap()));
    let is_right = row[0] == verdict && is_quoted && !said.contains("` fails: ");
    (!is_right).then(|| format!("{name} {row}\n    {verdict}: {said}"))
}

#[test]
fn objects_of_well_known_kinds_are_judged_by_their_own_api() {
    let table = parse(include_str!("health.yaml"));
    let mut mistakes = Vec::new();
    for (names, rows) in table.as_object().unwrap() {
        for name in names.split(' ') {
            mistakes.extend(rows.as_array().unwrap().iter().filter_map(|row| mistake(name, row)));
        }
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

const THING: &str = "apiVersion: other.example/v1, kind: Thing";
const VPC: &str = "apiVersion: ec2.services.k8s.aws/v1, kind: VPC";
const UP_OR_BROKEN: &str = "{ready: self | condition('Up'), failed: self | condition('Broken')}";

/// A rule whose one child has these keys beside its template.
fn rule(top: &str, kind: &str, keys: &str) -> RuleSet {
    load(&format!("{top}\nchildren: {{it: {{template: {{{kind}}}, {keys}}}}}"))
}

/// Each row is the child's conditions, the verdict, and a part of the parent's message.
#[track_caller]
fn assert_judges(set: &RuleSet, kind: &str, rows: &[(&str, &str, &str)]) {
    for (conditions, expected, part) in rows {
        let (verdict, said) = judge(set, object(&format!("{{{kind}}}"), &parse(conditions)));
        assert_eq!(verdict, *expected, "{conditions}: {said}");
        assert_says(&said, &[part]);
    }
}

#[test]
fn a_rule_or_its_library_describes_a_kind_and_the_parent_quotes_the_child() {
    let own = rule(&format!("health: {{Thing.other.example: {UP_OR_BROKEN}}}"), THING, "");
    let library = format!("use: [shared]\nchildren: {{it: {{template: {{{THING}}}}}}}\n---\nlibrary: shared");
    for set in [own, load(&format!("{library}\nhealth: {{'*.example': {UP_OR_BROKEN}}}"))] {
        let rows = [
            ("null", "waits", "it has no status yet"),
            ("[Other=True]", "waits", "does not yet report it ready"),
            ("['Up=False: warming up']", "waits", "warming up"),
            ("[Up=False Warming]", "waits", "Warming"),
            ("[Up=Unknown]", "waits", "Up is Unknown"),
            ("[Up=True @2, Broken=False]", "ready", ""),
            ("[Up=True, 'Ready=False: not this', 'Broken=True: the disk is gone']", "fails", "the disk is gone"),
            ("[Up=True @1, Broken=True @1]", "waits", "has not seen the latest change"),
        ];
        assert_judges(&set, THING, &rows);
    }
}

#[test]
fn a_rules_entry_replaces_its_librarys_and_the_narrowest_wins() {
    for (own, shared, expected) in [
        ("other.example", "other.example", "ready"),
        ("Thing.other.example", "other.example", "ready"),
        ("'*.example'", "other.example", "waits"),
    ] {
        let rule =
            format!("use: [shared]\nhealth: {{{own}: {{ready: true}}}}\nchildren: {{it: {{template: {{{THING}}}}}}}");
        let set = load(&format!("{rule}\n---\nlibrary: shared\nhealth: {{{shared}: {{ready: false}}}}"));
        assert_judges(&set, THING, &[("null", expected, "")]);
    }
}

#[test]
fn a_childs_failed_stalls_its_parent_and_leaves_readiness_as_it_was() {
    let rows = [
        ("[Ready=True]", "ready", ""),
        ("['Ready=False: soon']", "waits", "soon"),
        ("[Ready=True, 'Broken=True: the disk is gone']", "fails", "the disk is gone"),
        ("['Stalled=True: it gave up']", "waits", "it gave up"),
    ];
    assert_judges(&rule("", THING, "failed: self | condition('Broken')"), THING, &rows);
    assert_judges(&rule("", THING, "failed: true"), THING, &[("null", "fails", "its `failed` holds")]);
}

#[test]
fn the_child_comes_before_health_and_health_before_what_is_built_in() {
    let health = format!("health: {{'*.k8s.aws': {UP_OR_BROKEN}}}");
    let only_ready = "health: {'*.k8s.aws': {ready: self | condition('Up')}}";
    let own = "ready: self | condition('Mine')";
    let sets = [
        rule("", VPC, ""),
        rule(only_ready, VPC, ""),
        rule(&health, VPC, ""),
        rule(&health, VPC, own),
        rule("", VPC, own),
    ];
    for (conditions, verdicts) in [
        ("[ACK.ResourceSynced=True]", ["ready", "waits", "waits", "waits", "waits"]),
        ("[Up=True]", ["waits", "ready", "ready", "waits", "waits"]),
        ("[Mine=True]", ["waits", "waits", "waits", "ready", "ready"]),
        ("[ACK.Terminal=True]", ["fails", "fails", "waits", "waits", "waits"]),
        ("[Broken=True]", ["waits", "waits", "fails", "fails", "waits"]),
        ("[Broken=True, Mine=True]", ["waits", "waits", "fails", "ready", "ready"]),
    ] {
        let found = sets.each_ref().map(|set| judge(set, object(&format!("{{{VPC}}}"), &parse(conditions))).0);
        assert_eq!(found, verdicts, "{conditions}");
    }
}

#[test]
fn a_condition_is_none_when_absent_unknown_or_of_an_earlier_generation() {
    let truth = |expression: &str, status: &str| {
        let spec = json!({"it": object("{}", &parse(status))});
        render(&format!("\"{{{{ {expression} }}}}\""), &spec)
    };
    for (status, expected) in [
        ("null", json!(null)),
        ("[Other=True]", json!(null)),
        ("[Up=Unknown]", json!(null)),
        ("[Up=True @1]", json!(null)),
        ("{observedGeneration: 1, conditions: [Up=False]}", json!(null)),
        ("[Up=True @2]", json!(true)),
        ("[Up=False]", json!(false)),
    ] {
        assert_eq!(truth("spec.it | condition('Up')", status), Ok(expected), "{status}");
    }
    let parts = "{parents: [{conditions: [Up=True @1]}, {conditions: [Up=True @2]}]}";
    for (arguments, expected) in [("", json!(true)), (", spec.absent", json!(true)), (", 2", json!(null))] {
        assert_eq!(truth(&format!("spec.it.status.parents | condition('Up'{arguments})"), parts), Ok(expected));
    }
    assert_eq!(truth("spec.absent | condition('Up')", "null"), Ok(json!(null)));
    assert_says(&truth("'text' | condition('Up')", "null").unwrap_err(), &["condition takes an object"]);
}

#[test]
fn an_expression_that_fails_leaves_its_child_unready_and_says_why() {
    let wrong = "self.status.size | required('no size')";
    for key in ["ready", "failed"] {
        let set = rule(&format!("health: {{other.example: {{{key}: {wrong}}}}}"), THING, "");
        let why = format!("its kind's `{key}` fails: no size (widget.yaml:2");
        assert_judges(&set, THING, &[("[Ready=True]", "waits", &why)]);
        let why = format!("its `{key}` fails: no size");
        assert_judges(&rule("", THING, &format!("{key}: {wrong}")), THING, &[("[Ready=True]", "waits", &why)]);
    }
}

#[test]
fn lookups_are_judged_as_children_are() {
    for (kind, up) in [(THING, "[Up=True]"), (VPC, "[ACK.ResourceSynced=True]")] {
        let set = load(&format!(
            r#"health: {{other.example: {UP_OR_BROKEN}}}
lookups: {{one: {{{kind}, name: a}}, all: {{{kind}, selector: {{app: a}}}}}}
children:
  it:
    template:
      apiVersion: test.example/v1
      kind: Report
      out: "{{{{ [lookups.one is ready, lookups.all is ready, lookups.all | select('ready') | list | length] }}}}"
"#
        ));
        for (status, expected) in [("null", json!([false, false, 0])), (up, json!([true, true, 1]))] {
            let found = object(&format!("{{{kind}, metadata: {{labels: {{app: a}}}}}}"), &parse(status));
            let outcome = plan(&set, &widget(json!({})), &[found], Preview::AllChildren);
            assert_eq!(outcome.rendered[0].manifest["out"], expected, "{kind} {status}");
        }
    }
}

#[test]
fn check_warns_of_an_after_that_nothing_gives_a_meaning() {
    for (top, kind, keys, is_warned) in [
        ("", THING, "", true),
        ("", THING, "failed: false", true),
        ("health: {other.example: {failed: false}}", THING, "", true),
        ("health: {other.example: {ready: true}}", THING, "", false),
        ("", THING, "ready: true", false),
        ("", VPC, "", false),
        ("", "apiVersion: networking.k8s.io/v1, kind: Ingress", "", false),
    ] {
        let next = "next: {after: [it], template: {apiVersion: v1, kind: ConfigMap}}";
        let rule = format!("{WATCH}{top}\nchildren: {{it: {{template: {{{kind}}}, {keys}}}, {next}}}");
        let said = Project::with(&[("rules/a.yaml", &rule)]).succeeds("check -o json");
        assert_eq!(said.contains("nothing says when a"), is_warned, "{top} {kind} {keys}: {said}");
    }
}

#[test]
fn a_mistake_in_health_is_a_load_error() {
    for pattern in ["*", "other.example/v1", "a.*.example", "thing.Other.example", "Thing.", "*example"] {
        let errors = try_load(&format!("health: {{'{pattern}': {{ready: true}}}}")).unwrap_err();
        assert_says(&errors, &[&format!("`{pattern}` names no kind and no group"), "write `Kind.group`"]);
    }
    for (entry, error) in [
        ("{}", "needs `ready` or `failed`"),
        ("{redy: true}", "`ready`"),
        ("{ready: spec.size > 1}", "`health` reads only `self`"),
        ("{ready: self | conditoin('Up')}", "`condition`"),
    ] {
        assert_says(&try_load(&format!("health: {{other.example: {entry}}}")).unwrap_err(), &[error]);
    }
    let libraries =
        ["a", "b"].map(|name| format!("---\nlibrary: {name}\nhealth: {{other.example: {{ready: true}}}}\n"));
    assert_says(&try_load(&format!("use: [a, b]\n{}", libraries.concat())).unwrap_err(), &["from an earlier library"]);
}
