//! `bylaw status`: parents and children as a tree, from nothing but the cluster.

use crate::harness::*;
use bylaw::sandbox::NEVER_READY_IMAGE;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

fn rule(image: &str, rest: &str) -> String {
    format!(
        r#"crd: {{shortNames: [w$ID], spec: {{image: string, port: integer | default=80}}}}
children:
  web:
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        selector: {{matchLabels: {{app: "{{{{ metadata.name }}}}"}}}}
        template:
          metadata: {{labels: {{app: "{{{{ metadata.name }}}}"}}}}
          spec: {{containers: [{{name: web, image: "{{{{ spec.image | default('{image}') }}}}"}}]}}
  service:
    after: [web]
    template: {{apiVersion: v1, kind: Service, spec: {{ports: [{{port: "{{{{ spec.port }}}}"}}]}}}}
{rest}"#
    )
}

pub fn survey(world: &World, arguments: &str) -> Value {
    serde_json::from_str(&succeed(&mut world.bylaw(&format!("status -o json {arguments}")))).unwrap()
}

/// With `ID` for the world's name.
fn status(world: &World, arguments: &str) -> String {
    succeed(&mut world.bylaw(&format!("status {arguments}"))).replace(&world.id, "ID")
}

#[test]
fn the_tree_gives_the_reason_for_everything_that_is_not_ready() {
    let world = World::new();
    world.widget_rule(&rule("nginx", ""));
    let mut engine = world.run();
    world.widget("fine", "");
    world.widget("slow", &format!("image: {NEVER_READY_IMAGE}"));
    world.widget("wrong", "port: 99999");
    world.ready("widget/fine");
    world.reconciling("widget/slow", "Progressing", &["0 of 1 pods are available"]);
    world.stalled("widget/wrong", "Invalid", &[]);
    engine.stop();
    world.widget("unseen", "");
    world.delete("service/fine");
    fs::remove_dir_all(world.rules()).unwrap();
    insta::assert_snapshot!("tree", status(&world, "-n $NS"));

    for subject in ["Widget.$GROUP/slow", "widgets.$GROUP/slow", "w$ID/slow"] {
        let parents = survey(&world, &format!("{subject} -n $NS"))["parents"].take();
        assert_eq!((&parents[0]["children"][1]["state"], &parents[1]), (&json!("Waiting"), &Value::Null));
    }
    for (subject, error) in [("w$ID/none", "there is no parent"), ("no$ID", "is not a kind of parent")] {
        let output = world.bylaw(&format!("status {subject} -n $NS")).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_says(&String::from_utf8_lossy(&output.stderr), &[error]);
    }
}

#[test]
fn parents_of_a_built_in_kind_are_found_by_their_childrens_stamps() {
    let world = World::new();
    let watch = "name: $ID\nwatch: {apiVersion: v1, kind: ConfigMap, selector: {for: $ID}}\n";
    world.rule(
        "maps.yaml",
        &format!("{watch}children: {{account: {{template: {{apiVersion: v1, kind: ServiceAccount}}}}}}"),
    );
    let _engine = world.engine().args("--namespace $NS").start();
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: chosen, labels: {for: $ID}}}");
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    world.wait_for("configmap/chosen", "to have its record", |map| !map["metadata"]["annotations"].is_null());
    for arguments in ["-n $NS", "configmaps -n $NS"] {
        assert_eq!(status(&world, arguments), "✔ ConfigMap ID/chosen  Ready\n  └─ ✔ ServiceAccount chosen\n");
    }
}

#[test]
fn a_watch_started_before_the_kind_exists_tells_each_change_and_a_halted_rollout() {
    let world = World::new();
    let log = world.folder.join("watch.log");
    let _watch = world.sandbox.spawn(world.bylaw("status -n $NS --watch").stdout(File::create(&log).unwrap())).unwrap();
    let tells = |part: &str| {
        eventually(&format!("the watch to tell {part:?}"), || {
            let told = fs::read_to_string(&log).unwrap().replace(&world.id, "ID");
            if told.contains(part) { Ok(()) } else { Err(told) }
        })
    };
    let rollout = "rollout: {batch: 1, timeout: 2s}";
    world.widget_rule(&rule("nginx", rollout));
    let _engine = world.run();
    for name in ["a", "b", "c"] {
        world.widget(name, "");
        tells(&format!(" ✔ Widget ID/{name}  Ready\n"));
    }

    world.widget_rule(&rule(NEVER_READY_IMAGE, rollout));
    tells(" ✘ Widget ID/a  RolloutHalted\n");
    tells("halted by ID/a");
    assert_says(
        &status(&world, "-n $NS"),
        &["✘ Rollout of ID  ▒▒▒▒▒▒▒░░░░░░░░░░░░░  0 of 3 done, 1 moving, 2 waiting\n"],
    );
    let halted = json!([{"rule": world.id, "done": 0, "moving": 1, "waiting": 2, "haltedBy": [world.fill("$NS/a")]}]);
    assert_eq!(survey(&world, "-n $NS")["rollouts"], halted);

    world.widget_rule(&rule("nginx", rollout));
    tells(" ✔ Rollout of ID  Ended\n");
    world.delete("widget/c");
    tells(" - Widget ID/c  Gone\n");
}

#[test]
fn a_watch_gives_json_lines_and_ends_when_nothing_reads_it() {
    let world = World::new();
    world.widget_rule("crd: {spec: {size: integer}}");
    let _engine = world.run();
    world.widget("a", "");
    world.ready("widget/a");
    let mut command = world.bylaw("status -n $NS --watch -o json");
    let mut watch = world.sandbox.spawn(command.stdout(std::process::Stdio::piped())).unwrap();
    let line = BufReader::new(watch.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["parent"]["state"], "Ready");
    world.widget("b", "");
    assert!(eventually("the watch to end", || watch.0.try_wait().unwrap().ok_or_else(String::new)).success());
}

#[test]
fn a_user_who_may_read_one_namespace_sees_its_parents_and_is_told_what_is_hidden() {
    let world = World::new();
    world.widget_rule(&rule("nginx", ""));
    let _engine = world.run();
    world.widget("a", "");
    world.ready("widget/a");
    let user = world.user(Access::Granted);
    world.kubectl("create role reader --verb=list --resource=widgets.$GROUP,deployments");
    world.kubectl(&format!("create rolebinding reader --role=reader --user={}", user.name));
    let (output, errors) = eventually("the role to hold", || {
        let output = world.bylaw("status -n $NS").env("KUBECONFIG", &user.kubeconfig).output().unwrap();
        let [output, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.contains("✔ Deployment a") { Ok((output, errors)) } else { Err(output + &errors) }
    });
    assert_says(&output, &["/a  Ready", "• Service a", "services is forbidden"]);
    assert_says(&errors, &["warning: customresourcedefinitions"]);
}

#[test]
fn a_child_that_is_a_parent_too_keeps_its_own_childrens_problems_to_itself() {
    let world = World::new();
    let map = |name| format!("template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    let (slow, other, last) = (map("slow"), map("other"), map("last"));
    world.rule(
        "gadget.yaml",
        &format!(
            "name: $ID-gadget\nwatch: {{apiVersion: $GROUP/v1, kind: Gadget}}\ncrd: {{}}
children: {{a: {{ready: 'false', {slow}}}, b: {{ready: 'false', {other}}}, c: {{after: [a], {last}}}}}"
        ),
    );
    let gadget = "template: {apiVersion: $GROUP/v1, kind: Gadget}";
    world.widget_rule(&format!("crd: {{}}\nchildren: {{inner: {{{gadget}}}, b: {{{}}}}}", map("healthy")));
    let _engine = world.run();
    world.widget("a", "");
    world.reconciling("widget/a", "Progressing", &["children.c: waiting"]);
    let tree = status(&world, "widgets.$GROUP -n $NS");
    assert_says(&tree, &["├─ ✔ ConfigMap healthy\n", "└─ ◐ Gadget a"]);
    assert_eq!(tree.lines().count(), 3, "{tree}");
    let inner = status(&world, "gadgets.$GROUP -n $NS");
    assert_says(&inner, &["◐ ConfigMap other  its `ready` does not hold", "○ children.c"]);
}

#[test]
fn each_refused_item_is_blamed_though_the_condition_lists_only_five() {
    let world = World::new();
    world.widget_rule(
        r#"crd: {spec: {port: integer}}
children:
  each:
    for: n in range(8)
    template: {apiVersion: v1, kind: Service, metadata: {name: "s{{ n }}"}, spec: {ports: [{port: "{{ spec.port if n else 1 }}"}]}}"#,
    );
    let _engine = world.run();
    world.widget("a", "port: 80");
    world.ready("widget/a");
    world.widget("a", "port: 99999");
    world.stalled("widget/a", "Invalid", &["and 2 more"]);
    let children = survey(&world, "-n $NS")["parents"][0]["children"].take();
    let states: Vec<_> = children.as_array().unwrap().iter().map(|child| &child["state"]).collect();
    assert_eq!(states, [&["Ready"][..], &["Stalled"; 7]].concat());
    assert_says(&succeed(&mut world.bylaw("diff")), &["No differences"]);
}

#[test]
fn under_a_rule_without_a_crd_problems_show_and_an_object_that_inherits_the_record_is_no_parent() {
    let world = World::new();
    let rule = r#"name: $ID
watch: {apiVersion: v1, kind: ConfigMap, selector: {for: $ID}}
lookups: {keys: {apiVersion: v1, kind: Secret, name: keys}}
children:
  door: {ready: "true", template: {apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}}}
  account: {template: {apiVersion: v1, kind: ServiceAccount, metadata: {labels: {kind: "{{ lookups.keys.kind }}"}}}}"#;
    world.rule("maps.yaml", rule);
    let _engine = world.engine().args("--namespace $NS").start();
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {for: $ID}}}");
    let shows = |expected: &str| {
        let tree = || status(&world, "configmaps -n $NS");
        eventually(expected, || Some(tree()).filter(|tree| tree == expected).ok_or_else(tree));
        let metadata = json!({"name": "copy", "annotations": world.get("configmap/a")["metadata"]["annotations"]});
        world.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string());
        assert_eq!(tree(), expected);
    };
    shows(
        "◐ ConfigMap ID/a  Waiting
  ├─ • Service a         its load balancer has no address
  └─ ○ children.account  waiting for Secret ID/keys (lookups.keys)\n",
    );
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: keys}}");
    shows(
        "✔ ConfigMap ID/a  Ready\n  ├─ • Service a         its load balancer has no address\n  └─ ✔ ServiceAccount a\n",
    );
}

#[test]
fn an_object_outside_the_rules_selector_is_no_parent() {
    let world = World::new();
    let rule = "name: $ID\nwatch: {apiVersion: $GROUP/v1, kind: Widget, selector: '!skip'}\ncrd: {}";
    world.rule("widget.yaml", rule);
    let engine = world.run();
    world.widget("a", "");
    world.apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: b, labels: {skip: x}}}");
    world.ready("widget/a");
    assert_eq!(status(&world, "-n $NS"), "✔ Widget ID/a  Ready\n");

    engine.reload(|| world.rule("widget.yaml", &rule.replace("!skip", "skip")));
    world.ready("widget/b");
    world.wait("widget/a", "/status/bylaw", Value::Null);
    assert_eq!(status(&world, "-n $NS"), "✔ Widget ID/b  Ready\n");
}
