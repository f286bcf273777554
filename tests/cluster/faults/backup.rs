//! Backing a parent and its children up, losing them, and making them again as a backup tool does.

use http::Method;

use super::ledger::Ledger;
use super::objects::{self, is_deleting, kind, name, parent_of, reference, remove};
use crate::harness::*;

/// How much is lost and restored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Children,
    /// The parent comes back without its status, and so without its record.
    Family,
}

/// No engine may run meanwhile, or it would rightly make a new password for the Secret that is missing.
pub fn restore(world: &World, parent: &Value, extent: Extent, ledger: &mut Ledger) {
    let children = objects::children(world).into_values().filter(|child| parent_of(name(child)) == name(parent));
    let whole = world.find(&reference(parent)).filter(|_| extent == Extent::Family);
    let backup: Vec<Value> = children.chain(whole).filter(|object| !is_deleting(object)).collect();
    for object in &backup {
        destroy(world, object);
    }
    for old in &backup {
        let collection = format!("{}@{}", kind(old), old["metadata"]["namespace"].as_str().unwrap());
        let path = world.path(&collection) + "?fieldManager=backup";
        let new = eventually(&format!("{} to be restored", reference(old)), || {
            world.send(Method::POST, &path, "application/json", &stripped(old)).map_err(|(_, message)| {
                // A write that the server had received before the engines stopped has made it again.
                destroy(world, old);
                message
            })
        });
        ledger.carry_over(old, &new);
    }
}

fn destroy(world: &World, object: &Value) {
    let (reference, unheld) = (reference(object), json!({"metadata": {"finalizers": null}}));
    until(&format!("{reference} to go"), || {
        remove(world, &reference);
        drop(world.send(Method::PATCH, &world.path(&reference), "application/merge-patch+json", &unheld));
        world.find(&reference).is_none()
    });
}

/// Without what the old cluster gave it.
fn stripped(object: &Value) -> Value {
    let mut copy = object.clone();
    let mut drop_from = |pointer: &str, is_dropped: &dyn Fn(&str) -> bool| {
        let fields = copy.pointer_mut(pointer).and_then(Value::as_object_mut);
        fields.into_iter().for_each(|fields| fields.retain(|key, _| !is_dropped(key)));
    };
    drop_from("", &|key| key == "status");
    drop_from("/metadata", &|key| !["name", "namespace", "labels", "annotations", "finalizers"].contains(&key));
    drop_from("/spec", &|key| key.starts_with("clusterIP"));
    copy
}
