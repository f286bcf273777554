//! `bylaw diff`: how it tells what rules would change, without changing anything.

use crate::harness::*;
use std::fs;

const RULE: &str = r#"crd: {spec: {size: integer | default=1}}
children:
  web:
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: 0
        selector: {matchLabels: {app: "{{ metadata.name }}"}}
        template:
          metadata: {labels: {app: "{{ metadata.name }}"}}
          spec: {containers: [{name: web, image: "nginx:1.26"}]}
  config:
    template: {apiVersion: v1, kind: ConfigMap, data: {size: "{{ spec.size }}"}}
"#;

/// The JSON of a diff that finds differences.
pub fn forecast(world: &World, arguments: &str) -> Value {
    let output = world.bylaw(&format!("diff -o json {arguments}")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// What diff says of this rule, with `ID` for the world's name. It must find differences, and write nothing.
fn diff(world: &World, rule: &str) -> String {
    fs::write(world.folder.join("next.yaml"), world.widget_rule_text(rule)).unwrap();
    let user = world.user(Access::Everything);
    let output = world.bylaw("diff --rules next.yaml").env("KUBECONFIG", &user.kubeconfig).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(1), "{text}");
    // A delete asks for its dry run in its body, which the audit log does not show; the tests see the objects stay.
    assert!(user.writes().iter().all(|write| write.verb == "delete"), "{:#?}", user.writes());
    text.replace(&world.id, "ID")
}

/// Five Ready parents, whose operator has stopped.
fn settled(rule: &str) -> World {
    let world = World::new();
    world.widget_rule(rule);
    let mut engine = world.run();
    let names = ["a", "b", "c", "d", "e"];
    names.iter().zip([1, 1, 1, 2, 3]).for_each(|(name, size)| drop(world.widget(name, &format!("size: {size}"))));
    names.iter().for_each(|name| drop(world.ready(&format!("widget/{name}"))));
    engine.stop();
    world
}

#[test]
fn equal_changes_are_told_once_and_those_that_restart_pods_are_marked() {
    let world = settled(RULE);
    let (web, config) = (world.get("deployment/a"), world.get("configmap/e"));
    let next = RULE.replace("1.26", "1.27").replace("spec.size }}", "spec.size * 2 }}");
    let next = next.replace("  config:\n", "  config:\n    if: spec.size < 3\n")
        + "  account: {after: [web], template: {apiVersion: v1, kind: ServiceAccount}}\nrollout: {batch: 2}\n"
        + "status: {doubled: true}\n";
    insta::assert_snapshot!("grouped", diff(&world, &next));
    world.untouched("deployment/a", &web);
    world.untouched("configmap/e", &config);
}

#[test]
fn a_breaking_crd_a_refused_child_and_a_paused_parent_are_told() {
    let world = settled(RULE);
    world.patch("widget/e", "{metadata: {annotations: {bylaw.dev/paused: 'true'}}}");
    let next = RULE.replace("default=1", "default=1 maximum=1").replace("replicas: 0", "replicas: -1");
    insta::assert_snapshot!("problems", diff(&world, &next));
}

#[test]
fn no_value_of_a_secret_shows_however_a_template_disguises_it() {
    let rule = r#"crd: {spec: {size: integer}}
children:
  login:
    generate: {password: {}}
    template: {apiVersion: v1, kind: Secret, stringData: {url: "db://{{ generated.password }}", user: administrator}}
  copy:
    template: {apiVersion: v1, kind: ConfigMap, data: {hint: "{{ children.login.data.user | b64decode | reverse }}"}}
"#;
    let world = settled(rule);
    let text = diff(&world, &rule.replace("db://", "sql://").replace("reverse", "upper"));
    assert_says(&text, &["data.url: [secret] -> [secret]", "data.hint: [secret] -> [secret]"]);
    let all = format!("{text}{}", forecast(&world, "--rules next.yaml"));
    let stored = world.get("secret/a")["data"].take();
    let values = stored.as_object().unwrap().values().map(|value| value.as_str().unwrap());
    assert!(values.chain(["rotartsinimda", "ADMINISTRATOR"]).all(|value| !all.contains(value)), "{all}");
}

#[test]
fn children_in_a_namespace_that_is_yet_to_be_made_are_foretold() {
    let world = settled(RULE);
    let next = format!(
        "{RULE}  space: {{crossNamespace: true, template: {{apiVersion: v1, kind: Namespace, metadata: {{name: '$NS-{{{{ metadata.name }}}}'}}}}}}
  inside:
    crossNamespace: true
    after: [space]
    template: {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: '$NS-{{{{ metadata.name }}}}'}}}}"
    );
    let text = diff(&world, &next);
    assert_says(&text, &["+ create ConfigMap (children.inside)", "metadata.finalizers", "10 to create, 5 to update."]);
    assert!(world.find("namespace/$NS-a").is_none());
}

#[test]
fn a_change_that_needs_a_default_to_be_dropped_first_is_no_problem() {
    let world = settled(RULE);
    let text = diff(&world, &RULE.replace("replicas: 0", "replicas: 0\n        strategy: {type: Recreate}"));
    assert_says(&text, &["spec.strategy.type: RollingUpdate -> Recreate", "\n5 to update. Nothing was written."]);
}

#[test]
fn an_adoption_foretells_the_fields_that_would_go_and_not_the_defaults_that_would_stay() {
    let world = settled(RULE);
    world.kubectl("create deployment f --image=nginx:1.26 --replicas=0 --port=80");
    world.kubectl("set env deployment/f MODE=old");
    world.kubectl("create configmap f --from-literal=other=kept");
    world.widget("f", "");
    let next = RULE.replace("    template:\n      api", "    adopt: true\n    template:\n      api");
    let next = next.replace("  config:\n", "  config:\n    adopt: true\n");
    let next = next.replace("name: web,", "name: \"{{ 'nginx' if metadata.name == 'f' else 'web' }}\",");
    assert_says(&diff(&world, &next), &["~ adopt Deployment f (children.web of ID/f)  restarts pods", "2 to adopt."]);

    let changes = forecast(&world, "--rules next.yaml")["rules"][0]["changes"].take();
    let fields = changes.as_array().unwrap().iter().flat_map(|change| change["fields"].as_array().unwrap());
    let paths = fields.map(|field| field["path"].as_str().unwrap()).filter(|path| !path.starts_with("metadata."));
    let container = "spec.template.spec.containers[nginx]";
    assert_eq!(Vec::from_iter(paths), [&format!("{container}.env"), &format!("{container}.ports"), "data.size"]);

    let mut foretold = world.get("deployment/f")["spec"].take();
    let container = foretold["template"]["spec"]["containers"][0].as_object_mut().unwrap();
    container.retain(|key, _| key != "env" && key != "ports");
    world.widget_rule(&next);
    let _engine = world.run();
    world.ready("widget/f");
    assert_eq!(world.get("deployment/f")["spec"], foretold);
}

#[test]
fn a_busy_server_is_asked_again() {
    let world = settled(RULE);
    let proxy = world.proxy();
    let mut refused = std::collections::HashSet::new();
    proxy.inject(move |call| {
        let is_busy = call.is_about("widgets") || call.is_about("deployments");
        (is_busy && refused.insert(call.path.clone())).then_some(Fault::Status(429))
    });
    world.widget_rule(&RULE.replace("1.26", "1.27"));
    let output = world.bylaw("diff").env("KUBECONFIG", &proxy.kubeconfig).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &["\n5 to update. The pods of 5 workloads"]);
    assert_eq!(proxy.injected().len(), 7);
}
