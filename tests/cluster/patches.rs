//! Fields that a rule keeps on objects that it does not own.

use crate::fixtures::*;
use crate::harness::*;

/// Each parent keeps a key with its own name in the ConfigMaps that it lists.
const NOTE: &str = r#"
crd:
  spec: {text: string | default="hello", key: string, keep: string | default="cascade", targets: '[]string | default=["shared"]'}
patches:
  note:
    for: target in spec.targets
    delete: "{{ spec.keep }}"
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ target }}"}
      data: {"{{ spec.key or metadata.name }}": "{{ spec.text }}"}
"#;

const SHARED: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {theirs: x}}";

fn patching(rule: &str) -> (World, Engine) {
    let world = World::new();
    world.apply(SHARED);
    world.widget_rule(rule);
    let engine = world.run();
    world.widget("a", "");
    world.ready("widget/a");
    (world, engine)
}

#[track_caller]
fn has_data(world: &World, data: &str) -> Value {
    world.wait("configmap/shared", "/data", world.parse(data))
}

#[test]
fn two_parents_that_patch_one_object_are_repaired_and_withdrawn_each_alone() {
    let (world, mut engine) = patching(NOTE);
    world.widget("b", "text: bye");
    let target = has_data(&world, "{theirs: x, a: hello, b: bye}");
    assert_eq!(["labels", "annotations", "ownerReferences"].map(|key| &target["metadata"][key]), [&Value::Null; 3]);
    engine.assert_quiet();

    let repairs = engine.writes_after(|| {
        world.patch("configmap/shared", "data: {a: null}");
        has_data(&world, "{theirs: x, a: hello, b: bye}");
    });
    assert_eq!(repairs.iter().filter(|it| it.resource == "configmaps").count(), 1, "{repairs:#?}");
    assert_says(&succeed(&mut world.bylaw("status widget/a -n $NS")), &["✔ ConfigMap shared (patches.note)"]);

    engine.stop();
    let engine = world.run();
    engine.settle();
    assert_eq!(engine.user.writes().len(), 0);
    world.delete("widget/a");
    world.gone("widget/a");
    has_data(&world, "{theirs: x, b: bye}");
    world.widget("b", "targets: []");
    let after = has_data(&world, "{theirs: x}");
    assert_eq!((uid(&after), after["metadata"]["managedFields"].as_array().unwrap().len()), (uid(&target), 1));
    world.wait("widget/b", "/metadata/finalizers", Value::Null);
}

#[test]
fn a_missing_target_is_waited_for_and_holds_no_other_back() {
    let (world, _engine) = patching(NOTE);
    world.widget("a", "text: new, targets: [late, shared]");
    world.reconciling("widget/a", "Waiting", &["patches.note", "ConfigMap $NS/late"]);
    has_data(&world, "{theirs: x, a: new}");
    world.stays_absent("configmap/late");
    for _ in 0..2 {
        world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}");
        world.wait("configmap/late", "/data/a", "new");
        world.ready("widget/a");
        world.delete("configmap/late");
        world.reconciling("widget/a", "Waiting", &["ConfigMap $NS/late"]);
    }
    world.delete("widget/a");
    world.gone("widget/a");
    world.stays_absent("configmap/late");
}

#[test]
fn anothers_field_is_a_conflict_unless_the_patch_is_forced() {
    let (world, engine) = patching(NOTE);
    world.widget("a", "key: theirs");
    world.stalled("widget/a", "Conflict", &["ConfigMap $NS/shared", "force: true", "\"test\"", ".data.theirs"]);
    world.untouched("configmap/shared", &has_data(&world, "{theirs: x, a: hello}"));
    engine.reload(|| world.widget_rule(&edit(NOTE, "    template:", "    force: true\n    template:")));
    has_data(&world, "{theirs: hello}");
    world.patch("configmap/shared", "data: {theirs: edited}");
    has_data(&world, "{theirs: hello}");
    world.ready("widget/a");
}

#[test]
fn retained_fields_and_those_of_an_orphaning_or_paused_parent_stay() {
    let (world, _engine) = patching(NOTE);
    world.widget("kept", "keep: retain");
    assert!(world.ready("widget/kept")["metadata"]["finalizers"].is_null());
    world.widget("paused", "");
    world.ready("widget/paused");
    world.patch("widget/paused", "{metadata: {annotations: {bylaw.dev/paused: 'true'}}, spec: {targets: []}}");
    world.delete("widget/kept");
    world.delete_with("widget/a", "Orphan");
    world.collected("widget/a");
    world.untouched("configmap/shared", &has_data(&world, "{theirs: x, a: hello, kept: hello, paused: hello}"));
}

#[test]
fn a_renamed_patch_or_rule_keeps_its_fields_and_a_removed_patch_is_withdrawn_after_a_restart() {
    let (world, mut engine) = patching(NOTE);
    let managers = |wanted: &str| {
        world.wait_for("configmap/shared", &format!("to have only the manager {wanted}"), |it| {
            let mut names =
                it["metadata"]["managedFields"].as_array().unwrap().iter().map(|it| it["manager"].as_str().unwrap());
            assert_eq!(it["data"]["a"], "hello");
            names.all(|name| name == "test" || name.starts_with(&world.fill(wanted)))
        })
    };
    let renamed = edit(NOTE, "  note:", "  memo:");
    world.widget_rule(&renamed);
    managers("bylaw/$ID/memo/");
    let as_new =
        |body: &str| edit(&world.widget_rule_text(body), &world.fill("name: $ID"), "name: $ID-new\nformerly: [$ID]");
    world.rule("widget.yaml", &as_new(&renamed));
    managers("bylaw/$ID-new/memo/");
    world.ready("widget/a");
    engine.stop();
    world.rule("widget.yaml", &as_new(NOTE.split("patches:").next().unwrap()));
    let _engine = world.run();
    has_data(&world, "{theirs: x}");
    world.wait("widget/a", "/metadata/finalizers", Value::Null);
}

#[test]
fn a_patch_does_not_see_its_own_fields_and_children_do() {
    let rule = r#"
crd: {}
vars: {tier: "{{ metadata.labels.tier }}"}
lookups:
  shared: {apiVersion: v1, kind: ConfigMap, name: shared}
patches:
  tier:
    if: vars.tier is none
    template: {apiVersion: $GROUP/v1, kind: Widget, metadata: {labels: {tier: default}}}
  count:
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {keys: "{{ lookups.shared.data | length }}"}}
children:
  copy:
    after: [tier]
    template: {apiVersion: v1, kind: Secret, metadata: {labels: {tier: "{{ vars.tier }}"}}}
"#;
    let (world, engine) = patching(rule);
    world.wait("secret/a", "/metadata/labels/tier", "default");
    engine.assert_quiet();
    has_data(&world, "{theirs: x, keys: '1'}");
    world.patch("widget/a", "metadata: {labels: {tier: gold}}");
    world.wait("secret/a", "/metadata/labels/tier", "gold");
    world.ready("widget/a");
    engine.assert_quiet();
}

#[test]
fn a_patch_that_undoes_its_own_condition_is_slowed_and_one_that_feeds_itself_is_stopped() {
    let rule = r#"
crd: {}
lookups:
  unmarked: {apiVersion: v1, kind: ConfigMap, selector: "candidate,!marked"}
patches:
  mark:
    for: it in lookups.unmarked
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ it.metadata.name }}", labels: {marked: "yes"}}}
"#;
    let (world, engine) = patching(rule);
    world.patch("configmap/shared", "metadata: {labels: {candidate: 'yes'}}");
    world.reconciling("widget/a", "Contested", &["ConfigMap shared"]);
    assert!(engine.writes_to("configmaps").len() < 30);

    let version =
        "{apiVersion: $GROUP/v1, kind: Widget, metadata: {annotations: {at: '{{ metadata.resourceVersion }}'}}}";
    world.widget_rule(&format!("crd: {{}}\npatches: {{own: {{template: {version}}}}}"));
    world.reconciling("widget/a", "Contested", &["patches.own", "the engine's own writes"]);
    engine.assert_quiet();
}

#[test]
fn a_patch_waits_for_what_it_comes_after_and_is_withdrawn_before_that_goes() {
    let child =
        "children: {web: {ready: self.data.up, template: {apiVersion: v1, kind: Secret}}}\nfinalize: {ordered: true}";
    let world = World::new();
    world.apply(SHARED);
    world.widget_rule(&(edit(NOTE, "    template:", "    after: [web]\n    template:") + child));
    let engine = world.run();
    world.widget("a", "");
    world.reconciling("widget/a", "Progressing", &["patches.note: waiting for children.web"]);
    world.untouched("configmap/shared", &has_data(&world, "{theirs: x}"));
    world.patch("secret/a", "stringData: {up: 'yes'}");
    world.ready("widget/a");
    world.wait("secret/a", "/metadata/ownerReferences", Value::Null);
    let writes = engine.writes_after(|| {
        world.delete_with("widget/a", "Foreground");
        world.collected("widget/a");
    });
    let others = writes.iter().map(|it| it.resource.as_str()).filter(|it| ["configmaps", "secrets"].contains(it));
    assert_eq!(Vec::from_iter(others), ["configmaps", "secrets"]);
}

#[test]
fn diff_shows_a_patch_and_its_withdrawal_and_writes_nothing() {
    let (world, mut engine) = patching(NOTE);
    engine.stop();
    let before = world.get("configmap/shared");
    let diff = |rule: &str| {
        world.widget_rule(rule);
        String::from_utf8(world.bylaw("diff -n $NS").output().unwrap().stdout).unwrap()
    };
    assert!(!diff(NOTE).contains("ConfigMap"));
    assert_says(
        &diff(&edit(NOTE, "{{ spec.text }}", "other")),
        &["update ConfigMap shared (patches.note of", "data.a: hello -> other"],
    );
    assert_says(
        &diff(NOTE.split("patches:").next().unwrap()),
        &["update ConfigMap shared (patches.note of", "-> (none)"],
    );
    assert_eq!(world.get("configmap/shared"), before);
}

#[test]
fn a_forced_patch_that_reads_the_field_it_sets_stalls_and_writes_nothing() {
    let rule = r#"
crd: {spec: {size: integer}}
lookups:
  shared: {apiVersion: v1, kind: ConfigMap, name: shared}
patches:
  upper:
    force: true
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {theirs: "{{ lookups.shared.data.theirs | upper }}"}}
  cap:
    force: true
    if: spec.size > 5
    template: {apiVersion: $GROUP/v1, kind: Widget, spec: {size: 5}}
"#;
    let world = World::new();
    let target = world.apply(SHARED);
    world.widget_rule(rule);
    let _engine = world.run();
    world.widget("a", "size: 10");
    let parent =
        world.stalled("widget/a", "RenderFailed", &["patches.upper", "patches.cap", "reads a field that it sets"]);
    assert_eq!(parent["spec"]["size"], 10);
    world.untouched("configmap/shared", &target);
}

#[test]
fn a_required_field_stays_when_its_patch_is_withdrawn_but_a_policys_denial_holds_the_parent() {
    let rule = r#"
crd: {spec: {pin: boolean | default=true}}
patches:
  pin:
    force: true
    if: spec.pin
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {annotations: {pinned: "yes"}}
      spec: {template: {spec: {containers: [{name: app, image: pinned}, {name: sidecar, image: extra}]}}}
"#;
    let world = World::new();
    world.widget_rule(rule);
    let _engine = world.run();
    let pods = "{metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: theirs}]}}";
    for name in ["a", "b", "c"] {
        let spec = format!("{{replicas: 0, selector: {{matchLabels: {{a: b}}}}, template: {pods}}}");
        world.apply(&format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {spec}}}"));
        world.widget(name, "");
        world.ready(&format!("widget/{name}"));
    }
    world.delete("widget/a");
    world.widget("b", "pin: false");
    world.gone("widget/a");
    world.wait("widget/b", "/metadata/finalizers", Value::Null);
    for name in ["a", "b"] {
        world.warned(&format!("widget/{name}"), "FieldsLeft", &["image"]);
        let left = world.get(&format!("deployment/{name}"));
        let images = left["spec"]["template"]["spec"]["containers"].as_array().unwrap().iter().map(|it| &it["image"]);
        assert_eq!(Vec::from_iter(images), ["pinned"]);
        assert!(left["metadata"]["annotations"]["pinned"].is_null());
    }

    refuse_changes(&world, "deployment/c", "/metadata/annotations/pinned", "'frozen'");
    world.delete("widget/c");
    world.stalled("widget/c", "Invalid|Forbidden", &["withdrawing a patch"]);
}

#[test]
fn retention_takes_effect_on_a_patch_that_waits_and_on_a_parent_that_is_deleted_at_once() {
    let (world, mut engine) = patching(&edit(NOTE, "spec.text", "(spec.text or none) | wait"));
    world.widget("b", "");
    world.ready("widget/b");
    world.widget("b", "text: '', keep: retain");
    world.wait("widget/b", "/metadata/finalizers", Value::Null);
    engine.stop();
    world.widget("a", "keep: retain");
    ["widget/a", "widget/b"].into_iter().for_each(|parent| world.delete(parent));
    let _engine = world.run();
    world.gone("widget/a");
    has_data(&world, "{theirs: x, a: hello, b: hello}");
}

#[test]
fn a_renamed_patch_replaces_the_old_one_unless_a_third_manager_is_in_its_way() {
    let (world, engine) = patching(NOTE);
    let renamed = |data: &str| edit(&edit(NOTE, "  note:", "  memo:"), r#""{{ spec.text }}""#, data);
    engine.reload(|| world.widget_rule(&renamed("new, theirs: ours")));
    world.stalled("widget/a", "Conflict", &[".data.theirs"]);
    world.untouched("configmap/shared", &has_data(&world, "{theirs: x, a: hello}"));
    world.widget_rule(&renamed("new"));
    has_data(&world, "{theirs: x, a: new}");
}

#[test]
fn an_item_whose_target_is_unknown_keeps_its_fields_on_a_target_that_it_shares() {
    let rule = r#"
crd: {spec: {second: string, count: string | default="1"}}
patches:
  note:
    for: "item in [{'key': 'a', 'to': 'shared'}, {'key': 'b', 'to': spec.second}]"
    if: item.key == 'a' or spec.count | int > 0
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ item.to | wait }}"}, data: {"{{ item.key }}": v}}
"#;
    let world = World::new();
    world.apply(SHARED);
    world.widget_rule(rule);
    let _engine = world.run();
    world.widget("a", "second: shared");
    let target = has_data(&world, "{theirs: x, a: v, b: v}");
    world.widget("a", "");
    world.reconciling("widget/a", "Waiting", &["patches.note"]);
    world.widget("a", "second: shared, count: many");
    world.stalled("widget/a", "RenderFailed", &["patches.note"]);
    world.untouched("configmap/shared", &target);
}
