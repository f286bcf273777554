//! A stand-in file for `dev`, with statuses that have what the definitions wait for.

use anyhow::Result;
use serde_json::{Value, json};

use super::cel::{Piece, Sketch, blend, pieces};
use super::definition::{Definition, Role};
use super::tree;
use crate::author::scaffold::edit::walk;
use crate::kinds::{self, Kind};
use crate::yaml;

const HEAD: &str = "# What `bylaw dev --stand-in` writes in place of other controllers. Every value is made up.\n";
/// The conditions that a kind's built-in health asks for, by the end of its group.
const HEALTHY: [(&str, &[&str]); 6] = [
    ("services.k8s.aws", &["ACK.ResourceSynced"]),
    ("crossplane.io", &["Synced", "Ready"]),
    ("upbound.io", &["Synced", "Ready"]),
    ("gateway.networking.k8s.io", &["Accepted", "Programmed"]),
    ("monitoring.coreos.com", &["Available", "Reconciled"]),
    ("", &["Ready"]),
];

/// None if `dev` has a controller for every kind.
pub fn write(definitions: &[Definition]) -> Result<Option<String>> {
    let mut statuses: Vec<(&Kind, Value)> = Vec::new();
    for (kind, status) in definitions.iter().flat_map(wanted) {
        match statuses.iter_mut().find(|(known, _)| known.same_as(kind)) {
            Some((_, known)) => blend(known, &status),
            None if definitions.iter().any(|it| it.kind.same_as(kind)) => {}
            None => statuses.push((kind, status)),
        }
    }
    let mut documents = Vec::new();
    for (kind, mut status) in statuses {
        blend(&mut status, &healthy(kind));
        fill("status", &mut status);
        let entries = [("apiVersion", json!(kind.api_version)), ("kind", json!(kind.name)), ("status", status)];
        documents.push(yaml::write(&tree::map(entries.map(|(key, value)| (key, tree::scalar(value)))))?);
    }
    Ok((!documents.is_empty()).then(|| format!("{HEAD}{}", documents.join("---\n"))))
}

/// What the definition asks of the status of each resource that `dev` has no controller for.
fn wanted<'a>(definition: &'a Definition) -> Vec<(&'a Kind, Value)> {
    let mut sketch = Sketch::new(definition.resources.iter().map(|it| it.id));
    let mut read = Vec::new();
    walk(&mut definition.node.clone(), &mut |keys, node| {
        read.extend(node.as_str().filter(|_| keys.last() != Some(&"readyWhen")).map(str::to_owned));
    });
    for resource in &definition.resources {
        for test in &resource.ready_when {
            match resource.is_list() {
                true => sketch.add(&format!("{}.all(each, {})", resource.id, test.source), true.into()),
                false => sketch.add(test.source, true.into()),
            }
        }
    }
    definition.resources.iter().flat_map(|it| &it.include_when).for_each(|it| sketch.add(it.source, true.into()));
    for piece in read.iter().flat_map(|text| pieces(text)) {
        let Piece::Expression(source) = piece else { continue };
        sketch.add(source, Value::Null);
    }
    let has_address = |kind: &Kind, object: &yaml::Node| {
        let is_balanced = object.at(&["spec", "type"]).and_then(yaml::Node::as_str);
        let is_balanced = is_balanced.is_some_and(|it| it == "LoadBalancer" || it.contains("${"));
        kind.is("networking.k8s.io", "Ingress") || kind.is("", "Service") && is_balanced
    };
    let foreign = definition
        .resources
        .iter()
        .filter(|it| kinds::builtin(&it.kind).is_none() || it.role == Role::Child && has_address(&it.kind, it.object));
    let statuses = foreign.map(|it| {
        let object = sketch.take(it.id);
        (&it.kind, if it.is_list() { &object[0] } else { &object }["status"].clone())
    });
    statuses.map(|(kind, status)| (kind, if status.is_object() { status } else { json!({}) })).collect()
}

/// What makes an object ready that has no `readyWhen`.
fn healthy(kind: &Kind) -> Value {
    let address = json!({"ingress": [{"hostname": null}]});
    let (_, types) = HEALTHY.iter().find(|(end, _)| kind.group().ends_with(end)).copied().unwrap_or_default();
    let conditions = Value::from_iter(types.iter().map(|name| json!({"type": name, "status": "True"})));
    match (kind.group(), kind.name.as_str()) {
        ("", "Service") => json!({"$if": "spec.type == 'LoadBalancer'", "loadBalancer": address}),
        ("networking.k8s.io", "Ingress") => json!({"loadBalancer": address}),
        ("gateway.networking.k8s.io", name) if name.ends_with("Route") => {
            let parent = json!({
                "$for": "parent in spec.parentRefs", "parentRef": "{{ parent }}",
                "controllerName": "example.com/stand-in", "conditions": conditions,
            });
            json!({"parents": [parent]})
        }
        _ => json!({"conditions": conditions}),
    }
}

/// Gives a value to all that only has to be there.
fn fill(key: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| fill(key, value)),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(key, item)),
        Value::Null => {
            let word = key.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_lowercase();
            *value = match word.as_str() {
                "ip" => "192.0.2.1".into(),
                "status" => "True".into(),
                _ if word.ends_with("port") || word.ends_with("replicas") || word.ends_with("count") => 1.into(),
                _ => format!("{{{{ metadata.name }}}}-{word}").into(),
            };
        }
        _ => {}
    }
}
