//! `bylaw check` says of a child what a real API server says of it.

use crate::harness::*;
use bylaw::kinds::{Kind, builtin, builtins};
use bylaw::rule::RuleSet;
use bylaw::yaml::{self, Node, Source};
use http::Method;
use std::collections::BTreeMap;
use std::fs;

const RBAC: &str = "rbac.authorization.k8s.io";

fn documents(text: &str) -> Vec<Value> {
    yaml::read(&Source::new("cases", text)).unwrap().iter().map(Node::to_json).collect()
}

/// The messages of `check` for a rule with each of these bodies.
fn messages(world: &World, bodies: &[Value], flags: &str) -> Vec<Vec<String>> {
    for (index, body) in bodies.iter().enumerate() {
        let mut rule = body.clone();
        (rule["watch"], rule["crd"]) =
            (json!({"apiVersion": "a.example/v1", "kind": format!("Case{index}")}), json!({}));
        fs::write(world.rules().join(format!("{index}.yaml")), yaml::write(&rule).unwrap()).unwrap();
    }
    let output = world.bylaw(&format!("check -o json {flags}")).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let of = |index| {
        let own =
            report["diagnostics"].as_array().unwrap().iter().filter(|it| it["file"] == format!("rules/{index}.yaml"));
        own.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
    };
    (0..bodies.len()).map(of).collect()
}

fn is_namespaced(object: &Value) -> bool {
    builtin(&Kind::of(object)).is_none_or(|known| known.namespaced)
}

fn dry_run(world: &World, object: &Value) -> Result<Value, (u16, String)> {
    let kind = Kind::of(object);
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let home = if is_namespaced(object) { world.fill("/namespaces/$NS") } else { String::new() };
    let name = object["metadata"]["name"].as_str().unwrap();
    let path =
        format!("/{root}/{}{home}/{}/{name}?fieldManager=test&dryRun=All", kind.api_version, kind.guess_plural());
    world.send(Method::PATCH, &path, "application/apply-patch+yaml", object)
}

/// Each document has a valid `object`, and changes to it, each a path and a value, that are `refused` or `accepted`.
fn assert_agreement(world: &World, cases: &str, flags: &str) {
    let mut objects = Vec::new();
    for case in documents(&world.fill(cases)) {
        objects.push((case["object"].clone(), "as it is".to_owned(), true));
        for (verdict, is_accepted) in [("refused", false), ("accepted", true)] {
            for change in case[verdict].as_array().into_iter().flatten() {
                let mut object = case["object"].clone();
                let keys = change[0].as_str().unwrap().split('.');
                *keys.fold(&mut object, |part, key| match key.parse::<usize>() {
                    Ok(index) => &mut part[index],
                    Err(_) => &mut part[key],
                }) = change[1].clone();
                bylaw::object::json::drop_nulls(&mut object);
                objects.push((object, change.to_string(), is_accepted));
            }
        }
    }
    let permissions = json!([{"apiGroups": [RBAC], "resources": ["*"], "verbs": ["bind", "escalate"]}]);
    let body = |(object, ..): &(Value, _, _)| json!({"permissions": permissions, "children": {"a": {"crossNamespace": !is_namespaced(object), "template": object}}});
    let said = messages(world, &Vec::from_iter(objects.iter().map(body)), flags);
    let wrong = objects.iter().zip(said).filter_map(|((object, change, is_accepted), said)| {
        let refusal = dry_run(world, object).err();
        let agree = refusal.is_none() == *is_accepted && said.is_empty() == *is_accepted;
        (!agree).then(|| format!("{} {change}: check says {said:?}, the server {refusal:?}", object["kind"]))
    });
    assert_eq!(Vec::from_iter(wrong).join("\n"), "");
}

#[test]
fn a_built_in_child_is_reported_only_if_the_server_refuses_it() {
    assert_agreement(&World::new(), include_str!("built_in.yaml"), "");
}

#[test]
fn a_custom_child_is_reported_only_if_the_server_refuses_it() {
    let (world, crd) = (World::new(), include_str!("crd.yaml"));
    world.apply(crd);
    world.apply("{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: first}, spec: {size: 1}}");
    fs::write(world.folder.join("crd.yaml"), world.fill(crd)).unwrap();
    assert_agreement(&world, include_str!("custom.yaml"), "--crds crd.yaml");
}

/// The name of the definition that a schema refers to.
fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?.rsplit('/').next()
}

/// For each list in a schema: an object in which it has one item twice, and whether the server merges it by key.
fn repeats(schema: &Value, definitions: &Value) -> Vec<(Value, bool)> {
    match reference(schema) {
        // One contains itself, and the other is a Pod over again.
        Some(name) if name.contains("JSON") || name.ends_with("PodTemplateSpec") => return Vec::new(),
        Some(name) => return repeats(&definitions[name], definitions),
        None => {}
    }
    let mut found = Vec::new();
    if schema["type"] == "array" {
        let item = reference(&schema["items"]).map_or(&schema["items"], |name| &definitions[name]);
        let sample = |field: &Value| match field["type"].as_str() {
            Some("string") => Some(json!("a")),
            Some("integer") => Some(json!(1)),
            _ => None,
        };
        let fields = item["properties"].as_object().into_iter().flatten();
        let twin = sample(item).unwrap_or_else(|| fields.filter_map(|(key, it)| Some((key, sample(it)?))).collect());
        found.push((json!([twin, twin]), matches!(schema["x-kubernetes-list-type"].as_str(), Some("map" | "set"))));
        found.extend(repeats(&schema["items"], definitions).into_iter().map(|(it, is_keyed)| (json!([it]), is_keyed)));
    }
    for (key, field) in schema["properties"].as_object().into_iter().flatten().filter(|(key, _)| *key != "status") {
        found.extend(repeats(field, definitions).into_iter().map(|(it, is_keyed)| (json!({key: it}), is_keyed)));
    }
    found
}

#[test]
fn a_repeated_item_is_reported_in_exactly_the_lists_that_the_server_merges_by_key() {
    let world = World::new();
    let (mut lists, mut wrong) = (0, Vec::new());
    let mut groups = BTreeMap::new();
    for known in builtins() {
        let definitions = &*groups.entry(known.api_version).or_insert_with(|| {
            let root = if known.api_version == "v1" { "api" } else { "apis" };
            let path = format!("/openapi/v3/{root}/{}", known.api_version);
            let get =
                || world.send(Method::GET, &path, "application/json", &Value::Null).map_err(|(_, message)| message);
            eventually(&path, get)["components"]["schemas"].take()
        });
        let (group, version) = known.api_version.split_once('/').unwrap_or(("", known.api_version));
        let named = json!([{"group": group, "kind": known.kind, "version": version}]);
        let mut schemas = definitions.as_object().unwrap().values();
        let schema = schemas.find(|it| it["x-kubernetes-group-version-kind"] == named).expect(known.kind);
        for (mut object, is_keyed) in repeats(schema, definitions) {
            (object["apiVersion"], object["kind"]) = (known.api_version.into(), known.kind.into());
            let rule =
                json!({"watch": {"apiVersion": "a.example/v1", "kind": "A"}, "children": {"a": {"template": object}}});
            let found = RuleSet::from_text("a.yaml", &rule.to_string()).diagnostics;
            if found.iter().any(|it| it.message.starts_with("two items")) != is_keyed {
                wrong.push(object.to_string());
            }
            lists += 1;
        }
    }
    assert!(lists > 200, "{lists}");
    assert_eq!(wrong.join("\n"), "");
}

#[test]
fn a_role_or_a_binding_is_reported_only_if_the_installed_operator_may_not_make_it() {
    let world = World::new();
    world.kubectl("create role theirs --verb=get --resource=pods");
    for (index, case) in documents(&world.fill(include_str!("roles.yaml"))).into_iter().enumerate() {
        let said = messages(&world, std::slice::from_ref(&case["rule"]), "").remove(0);
        let installed = documents(&succeed(&mut world.bylaw("manifests --image bylaw:1")));
        let roles = installed.iter().filter(|object| object["kind"] == "ClusterRole");
        let held = Vec::from_iter(roles.flat_map(|role| role["rules"].as_array().unwrap()));
        let (user, name) = (world.user(Access::Granted), format!("{}-{index}", world.id));
        let role = json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": held});
        world.apply(&role.to_string());
        world.kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} --user={}", user.name));
        let as_operator =
            |arguments: &str| world.kubectl_command(&format!("--as={} {arguments}", user.name)).output().unwrap();
        until("the role to count", || as_operator("auth can-i -q create events").status.success());

        let children = case["rule"]["children"].as_object().unwrap().values().map(|it| it["template"].clone());
        let file = world.folder.join("children.yaml");
        fs::write(&file, yaml::write_all(&Vec::from_iter(children)).unwrap()).unwrap();
        let output = as_operator(&format!("apply --server-side --validate=false -f {}", file.display()));
        let refusal = String::from_utf8_lossy(&output.stderr);
        match case["says"].as_str() {
            Some(wanted) => {
                assert_says(&said.join("\n"), &[wanted]);
                assert!(
                    refusal.contains("not currently held") || refusal.contains("cluster-admin"),
                    "{case}: {refusal}"
                );
            }
            None => assert!(said.is_empty() && output.status.success(), "{case}: {said:?} {refusal}"),
        }
    }
}
