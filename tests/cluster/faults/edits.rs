//! What people do to parents and children.

use http::Method;

use super::dice::Dice;
use super::ledger::Ledger;
use super::objects::{PARENTS, kind, name, reference, remove};
use crate::harness::*;

fn any_parent(dice: &mut Dice) -> String {
    format!("w{}", dice.below(PARENTS))
}

pub fn delete_parent(world: &World, dice: &mut Dice) {
    remove(world, &format!("widget/{}", any_parent(dice)));
}

/// Creates or changes one. Its tier changes seldom, so that a needless replacement seldom has an excuse.
pub fn edit_parent(world: &World, dice: &mut Dice, parents: &[Value]) {
    let parent = any_parent(dice);
    let items: Vec<_> = ["a", "b", "c"].into_iter().filter(|_| dice.one_in(2)).collect();
    let (text, far, fresh) = (dice.below(1000), dice.one_in(2), format!("t{}", dice.below(1000)));
    let present = parents.iter().find(|it| name(it) == parent).and_then(|it| it["spec"]["tier"].as_str());
    let tier = if dice.one_in(6) { &fresh } else { present.unwrap_or("a") };
    drop(world.try_widget(&parent, &format!("text: t{text}, items: {items:?}, far: {far}, tier: {tier}")));
}

fn container(fields: Value) -> Value {
    let mut container = fields;
    container["name"] = json!("web");
    pod(json!({"containers": [container]}))
}

fn pod(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

/// None if the child is gone, or the server refuses the edit.
fn patch(world: &World, child: &Value, patch: &Value) -> Option<Value> {
    let path = world.path(&reference(child)) + "?fieldManager=on-call";
    world.send(Method::PATCH, &path, "application/strategic-merge-patch+json", patch).ok()
}

/// Changes a field that the rule sets, and tells whether that worked. No forced apply undoes the port or the `valueFrom`.
pub fn change_field(world: &World, dice: &mut Dice, child: &Value) -> bool {
    let from_pod = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    let change = match (kind(child).as_str(), dice.below(3)) {
        ("configmap", 0 | 1) if child["immutable"] != true => json!({"data": {"text": "meddled"}}),
        ("secret", 0 | 1) => json!({"stringData": {"text": "meddled"}}),
        ("service", 0 | 1) => json!({"spec": {"ports": [{"port": 9000}, {"$patch": "replace"}]}}),
        ("deployment", 0) => container(json!({"image": "meddled"})),
        ("deployment", _) => container(json!({"env": [{"name": "TEXT", "value": null, "valueFrom": from_pod}]})),
        _ => json!({"metadata": {"labels": {"bylaw.dev/child": "meddled"}}}),
    };
    patch(world, child, &change).is_some()
}

/// Adds a field that the rule does not set, and tells whether that worked.
pub fn add_field(world: &World, dice: &mut Dice, child: &Value, ledger: &mut Ledger) -> bool {
    let key = format!("added-{}", dice.below(1000));
    let addition = match (kind(child).as_str(), dice.below(4)) {
        ("configmap" | "secret", 0 | 1) if child["immutable"] != true => json!({"data": {key: "a2VlcA=="}}),
        ("deployment", 0) => pod(json!({"tolerations": [{"key": "added", "operator": "Exists"}]})),
        ("deployment", 1 | 2) => container(json!({"env": [{"name": key, "value": "keep"}]})),
        (_, 0 | 2) => json!({"metadata": {"annotations": {key: "keep"}}}),
        _ => json!({"metadata": {"labels": {key: "keep"}}}),
    };
    patch(world, child, &addition).map(|edited| ledger.add(&edited, addition)).is_some()
}
