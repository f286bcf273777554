//! `bylaw eval`: what it shows of a live parent, with the right to read only, and what it never shows.

use crate::harness::*;
use std::fs;

const RULE: &str = r#"crd: {spec: {size: integer | default=1, user: string | default="orders"}}
env: {REGION: north}
vars:
  labels: {app: "{{ metadata.name }}"}
  password: "{{ lookups.given.data.password | b64decode }}"
lookups:
  given: {apiVersion: v1, kind: Secret, name: given}
  copies: {apiVersion: v1, kind: ConfigMap, selector: {app: "{{ metadata.name }}"}}
children:
  login:
    generate: {token: {}}
    template: {apiVersion: v1, kind: Secret, stringData: {user: "{{ spec.user }}", url: "db://{{ generated.token }}"}}
  copy:
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {labels: "{{ vars.labels }}"}
      data:
        size: "{{ spec.size }}"
        user: "{{ spec.user }}"
        url: "db://{{ metadata.name }}:{{ vars.password }}@host"
        hint: "{{ vars.password | reverse }}"
  parsed:
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ metadata.name }}-parsed"}
      data: {mode: plain, key: "{{ (lookups.given.data.settings | b64decode | from_json).key | upper }}"}
"#;

struct Scene {
    world: World,
    reader: User,
}

impl Scene {
    /// A Ready parent whose operator has stopped, and a user who may read these core resources and Widgets.
    fn new(rule: &str, resources: &str) -> Scene {
        let world = World::new();
        let data = r#"{password: hunter2-pelican, settings: '{"key": "walrus-tusk"}'}"#;
        world.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: given}}, stringData: {data}}}"));
        world.widget_rule(rule);
        let mut engine = world.run();
        world.widget("a", "size: 2");
        world.ready("widget/a");
        engine.stop();
        let reader = world.user(Access::Granted);
        world.kubectl(&format!("create role reader --verb=get,list --resource={resources},widgets.$GROUP"));
        world.kubectl(&format!("create rolebinding reader --role=reader --user={}", reader.name));
        let scene = Scene { world, reader };
        until("the role to count", || scene.run(&["spec"]).0 == 0);
        scene
    }

    fn run(&self, arguments: &[&str]) -> (i32, String, String) {
        let mut command = self.world.bylaw("eval widget/a -n $NS");
        let output = command.args(arguments).env("KUBECONFIG", &self.reader.kubeconfig).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        let (status, output, errors) = self.run(&[arguments, &["-o", "json"]].concat());
        assert_eq!(status, 0, "{arguments:?}: {errors}");
        serde_json::from_str(&output).unwrap()
    }

    #[track_caller]
    fn refuses(&self, arguments: &[&str], parts: &[&str]) {
        let (status, output, errors) = self.run(arguments);
        assert_eq!((status, output.as_str()), (1, ""), "{errors}");
        assert_says(&errors, parts);
    }
}

#[test]
fn an_expression_sees_what_templates_see_and_nothing_but_reads_is_sent() {
    let scene = Scene::new(RULE, "secrets,configmaps");
    for (expression, wanted) in [
        ("[spec, vars.labels, env.REGION]", json!([{"size": 2, "user": "orders"}, {"app": "a"}, "north"])),
        ("{{ parent.kind }} {{ metadata.name }}", json!("Widget a")),
        ("lookups.copies | map(attribute='data.user')", json!(["orders"])),
        ("children.copy.metadata.uid", scene.world.get("configmap/a")["metadata"]["uid"].take()),
        ("[children.copy is ready, lookups.given.data | list]", json!([true, ["password", "settings"]])),
        ("metadata.labels.absent", Value::Null),
    ] {
        assert_eq!(scene.json(&[expression]), wanted, "{expression}");
    }
    assert_eq!(scene.run(&["env.REGION", "--env", "REGION=south"]), (0, "south\n".into(), String::new()));
    scene.refuses(&["spec.sise"], &["did you mean `size`?"]);
    scene.refuses(&["children.copy.data.absent | wait"], &["waits for children.copy.data.absent"]);

    let next = RULE.replace("spec.size }}", "spec.size * 2 }}")
        + "  new: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}";
    scene.world.widget_rule(&next);
    assert_eq!(scene.json(&["children.copy.data.size"]), "2");
    assert_eq!(scene.json(&[])["items"][1]["data"]["size"], "4");
    assert_says(&scene.run(&[]).2, &["children.new: ConfigMap b does not exist"]);
    let requests = scene.reader.requests();
    assert!(requests.iter().all(|request| request.verb == "get" || request.verb == "list"), "{requests:#?}");
}

#[test]
fn no_value_of_a_secret_shows_whatever_was_made_of_it() {
    let scene = Scene::new(RULE, "secrets,configmaps");
    let copy = json!({"size": "2", "user": "orders", "url": "db://a:[secret]@host", "hint": "[secret]"});
    let children = scene.json(&[]);
    let data = Vec::from_iter(children["items"].as_array().unwrap().iter().map(|child| child["data"].clone()));
    let login = json!({"token": "[secret]", "url": "[secret]", "user": "[secret]"});
    assert_eq!(data, [login, copy.clone(), json!({"mode": "plain", "key": "[secret]"})]);
    assert_eq!(scene.json(&["children.copy.data"]), copy);

    let disguises = "[vars.password | upper, vars.password | list, vars.password[1], vars.password | length, \
                     vars.password | sha256, children.login.data.token, children.copy.data.hint | upper, \
                     lookups.copies[0].data.hint, children.parsed.data.key]";
    assert_eq!(scene.json(&[disguises]), json!(vec!["[secret]"; 9]));
    assert_eq!(scene.json(&["{vars.password: 1}"]), json!({"[secret]": "[secret]"}));
    scene.refuses(&["1 // (vars.password | length - 15)"], &["withheld"]);

    let all = format!("{children}{}", scene.json(&["[vars, lookups, children, parent]"])).to_lowercase();
    let stored = ["secret/a", "secret/given"].map(|name| scene.world.get(name)["data"].take());
    let values = stored.iter().flat_map(|data| data.as_object().unwrap().values()).map(|it| it.as_str().unwrap());
    for value in values.chain(["pelican", "nacilep", "walrus"]) {
        assert!(!all.contains(&value.to_lowercase()), "{value} in {all}");
    }
}

#[test]
fn what_may_not_be_read_does_not_pass_for_none() {
    let scene = Scene::new(RULE, "configmaps");
    assert_eq!(scene.json(&["spec.size"]), 2);
    scene.refuses(&["vars.password is none"], &["forbidden", "reads vars.password, whose value is not known"]);
    assert_eq!(scene.run(&[]).0, 1);
}

#[test]
fn a_charts_draws_are_hidden_wherever_it_puts_them() {
    let world = World::new();
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {seed: '{{ randAlphaNum 20 }}', mode: fast}}";
    fs::create_dir_all(world.folder.join("web/templates")).unwrap();
    fs::write(world.folder.join("web/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
    fs::write(world.folder.join("web/templates/map.yaml"), template).unwrap();
    world.widget_rule("crd: {spec: {}}\nchildren: {web: {chart: ../web, kinds: [ConfigMap, Secret]}}");
    let _engine = world.run();
    world.widget("a", "");
    world.ready("widget/a");
    let wanted = json!({"seed": "[secret]", "mode": "fast"});
    for (expression, pointer) in [("", "/items/0/data"), ("children.web", "/0/data")] {
        let output = succeed(&mut world.bylaw(&format!("eval widgets.$GROUP/a -n $NS -o json {expression}")));
        assert_eq!(serde_json::from_str::<Value>(&output).unwrap().pointer(pointer), Some(&wanted), "{output}");
    }
}

#[test]
fn the_rule_is_chosen_by_its_selector_or_by_name() {
    let world = World::new();
    let rule = |name| {
        format!("name: {name}\nwatch: {{apiVersion: v1, kind: ConfigMap, selector: {name}}}\nvars: {{by: {name}}}")
    };
    ["one", "two"].iter().for_each(|name| world.rule(&format!("{name}.yaml"), &rule(name)));
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {two: x}}}");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {one: x, two: x}}}");
    for (arguments, status, wanted) in [
        ("configmap/a", 0, "two\n"),
        ("configmap/a --rule one", 0, "the engine leaves it alone"),
        ("configmap/b", 1, "choose one with --rule"),
        ("ConfigMaps/b --rule one", 0, "one\n"),
        ("configmap/c", 1, "there is no ConfigMap"),
        ("confgmap/a", 1, "did you mean `configmap`?"),
        ("configmap", 2, "KIND/NAME"),
    ] {
        let output = world.bylaw(&format!("eval {arguments} vars.by -n $NS")).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert_says(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), &[wanted]);
    }
}
