//! What an author sees is what the operator does: `render` and `diff` against `run`, for every shipped rule.

use crate::diff::forecast;
use crate::harness::*;
use crate::status::survey;
use bylaw::kinds::Kind;
use http::Method;
use std::collections::BTreeSet;
use std::fs;

/// Each rule, its parents, and an edit to it.
const SHIPPED: [(&str, &[&str], &str, &str); 8] = [
    ("rules/demo.yaml", &["demo.yaml"], "containerPort: 80", "containerPort: 8080"),
    ("rules/mackerel.yaml", &["mackerel.yaml"], "{name: enable_docker_plugin, value: \"1\"}", "{name: other}"),
    ("rules/memcached.yaml", &["memcached.yaml"], "memcached:1.6-alpine", "memcached:1.7"),
    ("rules/nginx.yaml", &["nginx.yaml"], "{{ spec.serviceName }}", "{{ spec.serviceName }}-2"),
    ("rules/ochacafe.yaml", &["ochacafe.yaml"], "containerPort: 80", "containerPort: 80, protocol: TCP"),
    ("examples/postgres/rule.yaml", &["postgres/orders.yaml"], "runAsGroup: 999", "runAsGroup: 998"),
    ("examples/tenant/rule.yaml", &["tenant/platform.yaml", "tenant/payments.yaml"], "{{ member.role }}", "view"),
    (
        "examples/webapp/rule.yaml",
        &["webapp/hello.yaml", "webapp/shop.yaml"],
        "  budget:\n",
        "  budget:\n    if: false\n",
    ),
];

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// `plural/name@namespace`
fn identity(kind: &Kind, named: &Value) -> String {
    format!("{}/{}@{}", kind.guess_plural(), text(named, "name"), text(named, "namespace"))
}

fn all_ready(world: &World) -> Vec<Value> {
    eventually("every parent to be Ready", || {
        let parents = survey(world, "-A")["parents"].as_array().unwrap().clone();
        let are_ready = parents.len() == 9 && parents.iter().all(|parent| parent["state"] == "Ready");
        if are_ready { Ok(parents) } else { Err(format!("{parents:#?}")) }
    })
}

/// Applying the rendered manifest in the engine's name would change no value, and no field's owner.
fn assert_render_is_what_run_applied(world: &World) {
    let parents = all_ready(world);
    let kinds: BTreeSet<_> = parents.iter().map(|parent| text(parent, "kind")).chain(["secrets"]).collect();
    let live = world.kubectl(&format!("get {} -A -o yaml", Vec::from_iter(kinds).join(",")));
    fs::write(world.folder.join("live.yaml"), live).unwrap();
    let rendered: Value = serde_json::from_str(&succeed(&mut world.bylaw("render live.yaml -o json"))).unwrap();
    let mut identities = BTreeSet::new();
    for manifest in rendered["items"].as_array().unwrap() {
        let (kind, metadata) = (Kind::of(manifest), &manifest["metadata"]);
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        let within = metadata["namespace"].as_str().map(|it| format!("/namespaces/{it}")).unwrap_or_default();
        let path = format!("/{root}/{}{within}/{}/{}", kind.api_version, kind.guess_plural(), text(metadata, "name"));
        let dry_run = format!("{path}?fieldManager=bylaw&force=true&dryRun=All");
        eventually(&format!("{path} to be as rendered"), || {
            let live = world.send(Method::GET, &path, "application/json", &Value::Null).unwrap();
            let applied = world.send(Method::PATCH, &dry_run, "application/apply-patch+yaml", manifest).unwrap();
            if live == applied { Ok(()) } else { Err(format!("it is {live}\nand would be {applied}")) }
        });
        identities.insert(identity(&kind, metadata));
    }
    let children = parents.iter().flat_map(|parent| parent["children"].as_array().unwrap());
    assert_eq!(identities, children.map(|child| identity(&Kind::of(child), child)).collect());
}

fn changes_to_children(forecast: &Value) -> Vec<&Value> {
    let changes = forecast["rules"].as_array().unwrap().iter().flat_map(|rule| rule["changes"].as_array().unwrap());
    changes.filter(|change| !change["id"].is_null()).collect()
}

#[test]
fn render_gives_what_run_applies_and_diff_the_writes_of_a_reload() {
    // The shipped kinds keep their own groups, and so their CRDs must be this test's alone.
    let world = World::alone(Options::default());
    let file = |index| format!("{index}.yaml");
    for folder in ["before", "after"] {
        fs::create_dir(world.folder.join(folder)).unwrap();
    }
    for (index, (rule, _, from, to)) in SHIPPED.iter().enumerate() {
        let rule = fs::read_to_string(repository(rule)).unwrap();
        assert!(rule.contains(from), "{from}");
        world.rule(&file(index), &rule);
        fs::write(world.folder.join("after").join(file(index)), rule.replace(from, to)).unwrap();
        fs::write(world.folder.join("before").join(file(index)), rule).unwrap();
    }
    let engine = world.run();
    for parents in SHIPPED.iter().flat_map(|(_, parents, ..)| *parents) {
        let objects = fs::read_to_string(repository("examples").join(parents)).unwrap();
        objects.split("---\n").for_each(|object| drop(world.apply(object)));
    }
    assert_render_is_what_run_applied(&world);
    engine.settle();
    assert_eq!(succeed(&mut world.bylaw("diff")), "✔ No differences in 9 parents of 8 rules.\n");

    let forward = forecast(&world, "--rules after");
    assert!(forward["rules"].as_array().unwrap().iter().all(|rule| rule["changes"] != json!([])), "{forward:#}");
    let mut predicted = BTreeSet::new();
    for change in changes_to_children(&forward) {
        let verbs = match text(change, "action") {
            "prune" => &["delete"][..],
            "recreate" => &["delete", "patch"],
            _ => &["patch"],
        };
        predicted.extend(verbs.iter().map(|verb| format!("{verb} {}", identity(&Kind::of(change), change))));
    }
    let writes = engine.writes_after(|| {
        for index in 0..SHIPPED.len() {
            let edited = fs::read_to_string(world.folder.join("after").join(file(index))).unwrap();
            engine.reload(|| world.rule(&file(index), &edited));
        }
        until("the change to be through", || world.bylaw("diff").output().unwrap().status.success());
        all_ready(&world);
    });
    let made = writes.iter().filter(|it| it.code < 300 && it.resource != "events" && !it.resource.ends_with("/status"));
    let made = made.map(|write| format!("{} {}/{}@{}", write.verb, write.resource, write.name, write.namespace));
    let mut made: Vec<String> = made.collect();
    made.sort();
    assert_eq!(made, Vec::from_iter(predicted));

    // The way back starts from the values that were foretold.
    let back = forecast(&world, "--rules before");
    let values = |forecast: &Value, from: &str, to: &str| {
        let updates = changes_to_children(forecast).into_iter().filter(|change| change["action"] == "update");
        let fields = updates.flat_map(|change| change["fields"].as_array().unwrap());
        fields.map(|field| format!("{}: {} {}", field["path"], field[from], field[to])).collect::<Vec<_>>()
    };
    assert_eq!(values(&forward, "before", "after"), values(&back, "after", "before"));
    assert_render_is_what_run_applied(&world);
}

#[test]
fn a_rule_made_from_live_objects_runs_beside_them() {
    let world = World::new();
    world.kubectl("create deployment shop-web --image=nginx --port=80");
    world.kubectl("expose deployment shop-web --type=NodePort");
    world.kubectl("create job shop-setup --image=busybox");
    world.wait("deployment/shop-web", "/status/readyReplicas", 1);
    fs::write(world.folder.join("live.yaml"), world.kubectl("get all -o yaml")).unwrap();
    succeed(&mut world.bylaw("new Widget --api-version $GROUP/v1 --from live.yaml"));
    succeed(&mut world.bylaw("test"));

    let _engine = world.engine().args("--namespace $NS").start();
    world.widget("copy", "replicas: 2");
    world.ready("widget/copy");
    assert_eq!(world.get("deployment/copy-web")["status"]["readyReplicas"], 2);
    assert_eq!(world.get("service/copy-web")["spec"]["selector"], json!({"app": "copy-web"}));
    assert_eq!(world.get("job/copy-setup")["status"]["succeeded"], 1);
}
