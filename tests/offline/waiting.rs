//! `wait`, and the items of a `for` that fail alone.

use std::sync::Arc;

use bylaw::kinds::Kind;
use bylaw::object::{Failure, FailureKind, Fetched, Name, Object, Request, Resource};
use bylaw::plan::{self, Fixtures, Input, Memory, Mode, Outcome, Preview, Query, Reason, World};
use bylaw::rule::{Lookup, Target};
use futures_util::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::packaging::Project;
use crate::planning::*;

/// Sources `a` and `b`, both under `sources`, and Source `main`.
const SOURCES: &str = "children:
  main: {template: {apiVersion: other.example/v1, kind: Source, metadata: {name: main}}}
  sources:
    for: name in ['a', 'b']
    template: {apiVersion: other.example/v1, kind: Source, metadata: {name: '{{ name }}'}}
";

fn source(name: &str, status: &str) -> Value {
    json!({"apiVersion": "other.example/v1", "kind": "Source", "metadata": {"name": name}, "status": parse(status)})
}

/// A rule with the sources, a child `reader` whose `out` is the template, and more keys.
fn reading(template: &str, rest: &str) -> String {
    format!(
        "{SOURCES}  reader: {{template: {{apiVersion: other.example/v1, kind: Reader, out: \"{template}\"}}}}\n{rest}"
    )
}

fn planned(rule: &str, objects: &[Value]) -> Outcome {
    plan(&load(rule), &widget(json!({})), objects, Preview::FirstPass)
}

fn rendered<'a>(outcome: &'a Outcome, id: &str) -> Vec<&'a Value> {
    outcome.rendered.iter().filter(|it| it.id == id).map(|it| &it.manifest).collect()
}

#[track_caller]
fn assert_only_problem(outcome: &Outcome, reason: Reason, words: &str) {
    let is_it = matches!(&outcome.problems[..], [one] if one.reason == reason && one.message.contains(words));
    assert!(is_it, "expected {reason} with {words:?}: {:#?}", outcome.problems);
}

#[test]
fn a_child_waits_for_a_late_value_and_the_parent_names_it() {
    let vars = "vars:
  waited: '{{ children.main.status.id | wait }}'
  again: {id: '{{ vars.waited }}'}
  plain: '{{ children.main.status.id }}'";
    let (main, each) = ("waiting for children.main.status.id", "waiting for children.sources[].status.id");
    let early = [source("a", "{id: x}")];
    let late = [source("main", "{id: m}"), source("a", "{id: x}"), source("b", "{id: z}")];
    for (template, message, value) in [
        ("{{ children.main.status.id | wait }}", main, "m"),
        ("id-{{ children.main.status.id | wait }}", main, "id-m"),
        ("id-{{ children.main.status.id }}", main, "id-m"),
        ("{{ children.main.status.id | wait | upper }}", main, "M"),
        ("{{ children.sources | map(attribute='status.id') | wait }}", each, "[x, z]"),
        ("{{ children.sources | join(',', attribute='status.id') }}", each, "'x,z'"),
        ("{% for it in children.sources %}{{ it.status.id }}{% endfor %}", each, "xz"),
        ("{{ [1, [children.main.status.id]] | wait }}", main, "[1, [m]]"),
        ("{{ vars.waited }}", main, "m"),
        ("{{ vars.again.id | default('none') }}", main, "m"),
        ("id-{{ vars.plain }}", main, "id-m"),
        ("{{ vars.plain | wait }}", "waiting for vars.plain", "m"),
    ] {
        println!("{template}");
        let rule = reading(template, vars);
        let outcome = planned(&rule, &early);
        assert_only_problem(&outcome, Reason::Waiting, message);
        assert!(outcome.changes.iter().all(|change| change.id != "reader"));

        let outcome = planned(&rule, &late);
        assert_eq!((&rendered(&outcome, "reader")[0]["out"], &outcome.problems[..]), (&parse(value), &[][..]));
    }
}

#[test]
fn what_is_false_or_empty_is_not_waited_for() {
    for value in ["false", "0", "''", "[]", "{}"] {
        let objects = [source("main", &format!("{{id: {value}}}"))];
        let outcome = planned(&reading("{{ children.main.status.id | wait }}", ""), &objects);
        assert_eq!(rendered(&outcome, "reader")[0]["out"], parse(value));
    }
}

#[test]
fn in_the_status_and_conditions_wait_gives_none() {
    let rule = format!(
        "{SOURCES}vars: {{id: '{{{{ children.main.status.id | wait }}}}'}}
status:
  direct: '{{{{ children.main.status.id | wait }}}}'
  text: 'id-{{{{ children.main.status.id | wait }}}}'
  fallback: \"{{{{ vars.id | default('pending') }}}}\"
conditions:
  Known: {{when: vars.id is not none}}
  Up: {{when: children.main.status.up | wait}}"
    );
    let Outcome { status, problems, .. } = planned(&rule, &[]);
    assert!(problems.iter().all(|problem| !problem.reason.is_stalled()), "{problems:?}");
    assert_eq!(["direct", "text", "fallback"].map(|key| status[key].as_str()), [None, None, Some("pending")]);
    let of = |name: &str| status["conditions"].as_array().unwrap().iter().find(|it| it["type"] == name).unwrap();
    assert_eq!([&of("Known")["status"], &of("Up")["status"]], ["False", "Unknown"]);
}

#[test]
fn a_child_that_waits_again_is_neither_written_nor_pruned() {
    for template in [
        "{template: {apiVersion: v1, kind: ConfigMap, data: {id: '{{ spec.id | wait }}'}}}",
        "{template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ spec.id | wait }}'}}}",
        "{if: spec.id | wait, template: {apiVersion: v1, kind: ConfigMap}}",
        "{for: 'id in [spec.id] | wait', template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ id }}'}}}",
        "{for: 'id in [spec.id]', template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ id | wait }}'}}}",
    ] {
        let set = load(&format!("children: {{reader: {template}}}"));
        let mut stage = Stage::new(&set, vec![widget(json!({"id": "a"}))]);
        assert!(stage.pass(&set, 0).contains(&"write ConfigMap/a".into()), "{template}");
        stage.edit(&json!({"spec": {"id": null}}));
        for second in 1..3 {
            let writes = stage.pass(&set, second);
            assert!(writes.iter().all(|write| !write.contains("ConfigMap")), "{template}: {writes:?}");
        }
        stage.edit(&json!({"spec": {"id": "b"}}));
        let is_renamed = template.contains("name:");
        assert_eq!(stage.pass(&set, 3).contains(&"delete ConfigMap/a".into()), is_renamed, "{template}");
    }
}

#[test]
fn check_warns_of_a_status_that_nothing_guards_and_of_readiness_that_nothing_describes() {
    let (late, unknown) = (Some("`children.main.status.id` may not be there yet"), Some("nothing says when a Source"));
    let after = format!("{SOURCES}  last: {{after: [main], template: {{apiVersion: v1, kind: ConfigMap}}}}\n");
    let var = "vars: {id: '{{ children.main.status.id }}'}";
    for (rule, warning) in [
        (reading("{{ children.main.status.id }}", ""), late),
        (reading("{{ vars.id }}", var), late),
        (reading("{{ vars.id | wait }}", var), None),
        (reading("{{ children.main.status.id | wait }}", ""), None),
        (reading("{{ children.main.status.id | default('') }}", ""), None),
        (reading("{{ children.main.metadata.name }}", "status: {id: '{{ children.main.status.id }}'}"), None),
        (after.clone(), unknown),
        (after + "health: {other.example: {ready: self.status.id is not none}}", None),
    ] {
        let (status, output, errors) =
            Project::with(&[("rules/a.yaml", &format!("name: a\n{WATCH}{rule}"))]).run("check");
        let said = output + &errors;
        assert!(status == 0 && warning.map_or(said.is_empty(), |it| said.contains(it)), "{rule}\n{said}");
    }
}

/// Fixtures that refuse any object named `refused`.
struct Strict<'a>(Fixtures<'a>);

impl World for Strict<'_> {
    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        match request.name.name() {
            "refused" => Err(Failure::new(FailureKind::Invalid, "it is refused")),
            _ => self.0.send(request).await,
        }
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        self.0.child(target, name).await
    }

    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        self.0.resource(kind).await
    }

    async fn lookup(&mut self, _: &Lookup, _: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        unreachable!("the rule looks nothing up")
    }

    fn random(&mut self, _: usize) -> Result<String, Failure> {
        unreachable!("the rule generates nothing")
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        Vec::new()
    }

    fn admit(&mut self) -> bool {
        true
    }
}

#[test]
fn one_item_of_a_for_holds_back_neither_its_siblings_nor_the_status() {
    let set = load(
        "crd: {spec: {items: '[]object'}}
children:
  maps:
    for: item in spec.items
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: '{{ item.name }}'}
      data: {size: '{{ item.size | wait | quantity }}'}
status:
  names: \"{{ children.maps | map(attribute='metadata.name') }}\"",
    );
    for (odd, reason, words) in [
        ("{name: odd, size: big}", Reason::RenderFailed, "not a quantity"),
        ("{name: Not A Name, size: 1}", Reason::RenderFailed, "name"),
        ("{name: odd}", Reason::Waiting, "waiting for spec.items[].size"),
        ("{name: refused, size: 1}", Reason::Invalid, "it is refused"),
    ] {
        let parent = widget(parse(&format!("items: [{{name: first, size: 1}}, {odd}, {{name: last, size: 2}}]")));
        let mut world = Strict(Fixtures::new(&set.rules, "default", vec![parent.clone()]));
        let input = Input {
            operator: &operator(&set),
            resource: &world.resource(&Kind::of(&parent)).now_or_never().unwrap().unwrap(),
            parent: &Object::new(parent),
            record_in_status: true,
            shard: None,
            now: Timestamp::UNIX_EPOCH,
            hold_deletes: None,
            mode: Mode { keep_manifests: true, ..Mode::default() },
        };
        let outcome = plan::reconcile(&input, &mut Memory::default(), &mut world).now_or_never().unwrap();
        assert_only_problem(&outcome, reason, words);
        assert_eq!(Vec::from_iter(outcome.changes.iter().map(|change| change.name.name())), ["first", "last"]);
        assert_eq!(outcome.status["names"], json!(["first", "last"]), "{odd}");
    }
}
