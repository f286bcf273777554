//! `bylaw diff FILE`: what would follow if the files were applied.

use crate::harness::*;
use std::fs;

const RULE: &str = r#"crd: {spec: {size: integer | default=1 maximum=9, zone: string | default="a" immutable=true}}
lookups:
  login: {apiVersion: v1, kind: Secret, name: login, optional: true}
children:
  config:
    template: {apiVersion: v1, kind: ConfigMap, data: {size: "{{ spec.size }}"}}
  copy:
    if: lookups.login
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ metadata.name }}-copy"}
      data: {password: "{{ lookups.login.data.password | b64decode }}"}
patches:
  mark: {template: {apiVersion: $GROUP/v1, kind: Widget, metadata: {labels: {seen: "yes"}}}}
"#;

fn widget(metadata: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: $GROUP/v1, kind: Widget, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
}

/// Its exit status and all that it prints, with `ID` for the world's name. It must write nothing.
fn diff(world: &World, flags: &str, objects: &str) -> (i32, String) {
    fs::write(world.folder.join("objects.yaml"), world.fill(objects)).unwrap();
    let user = world.user(Access::Everything);
    let output =
        world.bylaw(&format!("diff objects.yaml {flags}")).env("KUBECONFIG", &user.kubeconfig).output().unwrap();
    assert!(user.writes().is_empty(), "{:#?}", user.writes());
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace(&world.id, "ID"),
    )
}

#[track_caller]
fn assert_differs(world: &World, flags: &str, objects: &str, parts: &[&str]) -> String {
    let (status, text) = diff(world, flags, objects);
    assert_eq!(status, 1, "{text}");
    assert_says(&text, parts);
    text
}

#[test]
fn a_parent_is_planned_before_its_crd_or_its_namespace_exists() {
    let world = World::new();
    world.widget_rule(RULE);
    let created = ["+ create CRD", "+ create Widget ID/a", "+ create ConfigMap a (children.config of ID/a)"];
    assert!(!assert_differs(&world, "-n $NS", &widget("name: a", ""), &created).contains('✘'));
    let refused = ["✘ Invalid the file's Widget cannot be applied", "spec.size: must be at most 9", "spec.sise"];
    assert_differs(&world, "-n $NS", &widget("name: a", "size: 10, sise: 1"), &refused);

    let elsewhere = widget("name: a, namespace: $NS-new", "");
    assert_differs(&world, "", &elsewhere, &["✘", "\"ID-new\" not found"]);
    let with_namespace = elsewhere.clone() + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}";
    assert!(!assert_differs(&world, "", &with_namespace, &["+ create ConfigMap a"]).contains('✘'));
    assert_differs(&world, "-n $NS", &elsewhere, &["Widget ID-new/a is not planned"]);
    assert_differs(&world, "", &widget("generateName: a-", ""), &["this Widget has no name"]);
    assert_differs(&world, "", "{apiVersion: v1, kind: Service, metadata: {name: a}}", &["the input has no parent"]);
}

#[test]
fn a_file_is_laid_over_its_live_parent_and_answers_lookups() {
    let world = World::new();
    world.widget_rule(RULE);
    let mut engine = world.run();
    world.widget("a", "size: 2");
    world.ready("widget/a");
    engine.stop();
    let (live, same) = (world.get("widget/a"), (0, "✔ No differences in 1 parent of 1 rule.\n".to_owned()));
    assert_eq!(diff(&world, "-n $NS", &widget("name: a", "size: 2")), same);
    assert_eq!(diff(&world, "-n $NS", &live.to_string()), same);

    let both = widget("name: a", "") + &widget("name: b", "size: 3");
    let changes = [
        "~ update Widget ID/a\n      spec.size: 2 -> 1",
        "data.size: \"2\" -> \"1\"",
        "+ create Widget ID/b",
        "+ create ConfigMap b",
    ];
    assert!(!assert_differs(&world, "-n $NS", &both, &changes).contains('✘'));
    assert_differs(&world, "-n $NS", &widget("name: a", "size: 2, zone: b"), &["✘ Invalid", "spec.zone"]);

    let login = |password| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: {password}}}}}")
    };
    assert_differs(&world, "-n $NS", &login("walrus-tusk"), &["+ create ConfigMap a-copy"]);
    world.untouched("widget/a", &live);
    world.apply(&login("walrus-tusk"));
    let mut engine = world.run();
    world.appears("configmap/a-copy");
    engine.stop();
    let text = assert_differs(&world, "-n $NS", &login("pelican-beak"), &["data.password: [secret] -> [secret]"]);
    assert!(!text.contains("walrus") && !text.contains("pelican"), "{text}");
}

#[test]
fn a_secret_that_is_a_parent_shows_no_value() {
    let world = World::new();
    world.rule("a.yaml", "name: $ID\nwatch: {apiVersion: v1, kind: Secret, selector: $ID}");
    let secret = |rest| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a, labels: {{$ID: x}}}}, {rest}}}");
    world.kubectl_apply(&secret("stringData: {key: walrus-tusk}"));
    let text = assert_differs(
        &world,
        "-n $NS",
        &secret("stringData: {key: pelican-beak}"),
        &["data.key: [secret] -> [secret]"],
    ) + &assert_differs(&world, "-n $NS", &secret("data: {key: [pelican-beak]}"), &["✘ Invalid"]);
    assert!(["walrus", "pelican", "d2FscnVz", "cGVsaWNh"].iter().all(|value| !text.contains(value)), "{text}");
}

#[test]
fn a_file_takes_away_what_kubectl_applied_from_it_and_leaves_what_others_set() {
    let world = World::new();
    world.rule("a.yaml", "name: $ID\nwatch: {apiVersion: v1, kind: ConfigMap, selector: $ID}");
    let config = |label, data| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, labels: {{{label} $ID: x}}}}, data: {{{data}}}}}"
        )
    };
    world.kubectl_apply(&config("old: x,", "a: x, b: x"));
    world.patch("configmap/a", "{metadata: {labels: {theirs: x}}, data: {theirs: x}}");
    assert_eq!(diff(&world, "-n $NS", &config("old: x,", "a: x, b: x")).0, 0);
    let text =
        assert_differs(&world, "-n $NS", &config("", "a: x"), &["data.b: x -> (none)", "labels.old: x -> (none)"]);
    assert!(!text.contains("theirs"), "{text}");
}
