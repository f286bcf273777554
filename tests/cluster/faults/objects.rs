//! Listing the suite's objects, and what their names and fields tell.

use std::collections::BTreeMap;

use http::Method;

use crate::harness::*;

pub const PARENTS: u64 = 12;
/// The Widget whose ConfigMap's name is taken by someone else's object.
pub const BLOCKED: &str = "w0";
/// Someone else's objects: one with a child's name, and one with a copy of a child's labels and annotations.
pub const FOREIGN: [&str; 2] = ["configmap/w0@$NS", "configmap/copy@$NS"];
const COLLECTIONS: [&str; 6] = ["configmap", "configmap@$NS-far", "service", "secret", "claim", "deployment"];

/// Objects by their [`reference`].
pub type Objects = BTreeMap<String, Value>;

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// `kind/name@namespace`, as a [`World`] takes it.
pub fn reference(object: &Value) -> String {
    format!("{}/{}@{}", kind(object), name(object), object["metadata"]["namespace"].as_str().unwrap())
}

pub fn kind(object: &Value) -> String {
    object["kind"].as_str().unwrap().replace("PersistentVolume", "").to_lowercase()
}

/// The name of a child's parent, from the child's.
pub fn parent_of(child: &str) -> &str {
    child.split('-').next().unwrap()
}

pub fn parent<'a>(child: &Value, parents: &'a [Value]) -> Option<&'a Value> {
    parents.iter().find(|parent| name(parent) == parent_of(name(child)))
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The value of the immutable field that follows the parent's `spec.tier`, in the children that have one.
pub fn tier(object: &Value) -> Option<&str> {
    object["data"]["tier"].as_str().or(object["spec"]["selector"]["matchLabels"]["tier"].as_str())
}

pub fn parents(world: &World) -> Vec<Value> {
    world.list("widget")
}

pub fn children(world: &World) -> Objects {
    let mut all = Objects::new();
    for collection in COLLECTIONS {
        let mut list = world.get(collection);
        let kind = json!(list["kind"].as_str().unwrap().trim_end_matches("List"));
        for mut item in serde_json::from_value::<Vec<Value>>(list["items"].take()).unwrap() {
            // The items of a list of a built-in kind do not say their kind.
            (item["kind"], item["apiVersion"]) = (kind.clone(), list["apiVersion"].clone());
            all.insert(reference(&item), item);
        }
    }
    all.retain(|reference, _| !is_foreign(world, reference));
    all
}

pub fn is_foreign(world: &World, reference: &str) -> bool {
    FOREIGN.iter().any(|foreign| world.fill(foreign) == reference)
}

/// Deletes an object that may be gone already.
pub fn remove(world: &World, reference: &str) {
    drop(world.send(Method::DELETE, &world.path(reference), "application/json", &Value::Null));
}

/// Whether `live` has all that `wanted` says. It may have more, in its lists too.
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| covers(&live[name], field)),
        (Value::Array(all), Value::Array(items)) => items.iter().all(|item| all.iter().any(|live| covers(live, item))),
        _ => live == wanted,
    }
}
