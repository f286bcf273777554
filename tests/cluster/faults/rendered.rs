//! Comparing the cluster with what `bylaw render` says of its parents.

use super::admission::MIRROR;
use super::ledger::Ledger;
use super::objects::{BLOCKED, Objects, covers, is_deleting, is_foreign, name, parent, reference};
use crate::harness::*;

/// How many children are rendered. The error lists how the cluster differs.
pub fn compare(world: &World, parents: &[Value], live: &Objects, ledger: &Ledger) -> Result<usize, String> {
    let unsettled = parents.iter().filter(|parent| !is_settled(parent));
    let mut wrong: Vec<_> =
        unsettled.map(|it| format!("{} is unsettled: {}", name(it), condition(it, "Ready"))).collect();
    let mut rendered = render(world, parents, live);
    rendered.retain(|name, _| !is_foreign(world, name));
    for (name, wanted) in &rendered {
        match live.get(name) {
            Some(object) if is_as_rendered(object, wanted, ledger) => {}
            other => wrong.push(format!("wanted {wanted}, found {}", other.unwrap_or(&Value::Null))),
        }
    }
    let extra = live.iter().filter(|(name, _)| !rendered.contains_key(*name) && !ledger.is_retained(name));
    let left = extra.map(|(_, object)| object).filter(|object| !is_stray(object, parents, ledger));
    for object in left {
        let spec = parent(object, parents).map_or("gone".into(), |parent| parent["spec"].to_string());
        wrong.push(format!("{} is left over, and its parent is {spec}: {object}", reference(object)));
    }
    if wrong.is_empty() { Ok(rendered.len()) } else { Err(wrong.join("\n")) }
}

fn is_settled(parent: &Value) -> bool {
    let reason = if name(parent) == BLOCKED { "Conflict" } else { "Ready" };
    let is_current = parent["status"]["observedGeneration"] == parent["metadata"]["generation"];
    is_current && !is_deleting(parent) && condition(parent, "Ready")["reason"] == reason
}

fn render(world: &World, parents: &[Value], live: &Objects) -> Objects {
    let input: Vec<_> = parents.iter().chain(live.values().filter(|object| object["kind"] == "Secret")).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": input});
    std::fs::write(world.folder.join("live.json"), list.to_string()).unwrap();
    let rendered: Value = serde_json::from_str(&succeed(&mut world.bylaw("render live.json -o json"))).unwrap();
    rendered["items"].as_array().unwrap().iter().map(|object| (reference(object), object.clone())).collect()
}

/// Beyond what is rendered, its data may hold what others added. A restore makes all that it brings back someone else's.
fn is_as_rendered(live: &Value, wanted: &Value, ledger: &Ledger) -> bool {
    let restored = ledger.as_restored(live).unwrap_or(&Value::Null);
    let is_expected =
        |key: &String| key.starts_with("added-") || [wanted, restored].iter().any(|it| !it["data"][key].is_null());
    let ports = |object: &Value| object["spec"]["ports"].as_array().map(Vec::len);
    // The engine does not fight a webhook, so an image keeps its rewrite until the rule changes it.
    let unmirrored: Value = serde_json::from_str(&live.to_string().replace(MIRROR, "")).unwrap();
    covers(&unmirrored, wanted)
        && live["data"].as_object().is_none_or(|data| data.keys().all(is_expected))
        && ports(live) == ports(wanted)
}

/// Whether a restore brought the object back, and its parent went, or lost all trace of its kind, before any engine
/// had regained it. No owner reference, record or watch then leads to it.
fn is_stray(object: &Value, parents: &[Value], ledger: &Ledger) -> bool {
    let mut managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let is_unclaimed = ledger.as_restored(object).is_some() && !managers.any(|entry| entry["manager"] == "bylaw");
    let is_newer = |parent: &Value| {
        let [parent, object] = [parent, object].map(|it| it["metadata"]["creationTimestamp"].as_str());
        parent >= object
    };
    is_unclaimed && parent(object, parents).is_none_or(|parent| object["kind"] == "Service" && is_newer(parent))
}
