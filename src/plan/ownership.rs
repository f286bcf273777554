//! Which parent this is, and whether an object is its child.

use serde_json::{Value, json};

use super::Input;
use super::problem::Holder;
use crate::kinds::{Kind, group_of};
use crate::object::stamp::Stamp;
use crate::object::{Meta, Name, Object, Owner, Resource};
use crate::rule::Rule;

/// All that ties a child to one parent under one rule.
pub(super) struct Identity<'a> {
    pub rule: &'a Rule,
    pub resource: &'a Resource,
    pub name: &'a Name,
    /// Empty for a parent from a file.
    pub uid: String,
    pub created: Option<String>,
    pub shard: Option<&'a str>,
    /// Fixtures carry no stamp, so any object with a child's name is that child.
    pub owns_everything: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Ownership {
    Ours,
    Other(Holder),
}

impl<'a> Identity<'a> {
    pub fn new(input: &Input<'a>, metadata: &Value) -> Identity<'a> {
        Identity {
            rule: &input.operator.rule,
            resource: input.resource,
            name: &input.parent.name,
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            created: metadata["creationTimestamp"].as_str().map(String::from),
            shard: input.shard,
            owns_everything: input.mode.assume_ours,
        }
    }

    /// Whether that is the parent itself.
    pub fn is(&self, kind: &Kind, name: &Name) -> bool {
        kind.same_as(&self.resource.kind) && name == self.name
    }

    /// Kubernetes allows an owner reference only within a namespace, or to a cluster-scoped owner.
    pub fn can_own(&self, child: &Name) -> bool {
        !self.resource.namespaced || child.namespace() == self.name.namespace()
    }

    pub fn owner_reference(&self) -> Value {
        let kind = &self.resource.kind;
        json!({
            "apiVersion": kind.api_version, "kind": kind.name, "name": self.name.name(), "uid": self.uid,
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    /// Whether the reference names the parent. The UID may differ, so that a parent made again regains its children.
    pub fn is_named_by(&self, owner: &Owner) -> bool {
        self.resource.kind.is(group_of(&owner.api_version), &owner.kind) && owner.name == self.name.name()
    }

    /// Whether this very parent is the object's controller.
    pub fn controls(&self, meta: &Meta) -> bool {
        meta.controller().is_some_and(|owner| owner.uid == self.uid)
    }

    /// Whether the garbage collector would take the object with the parent.
    pub fn is_owner_of(&self, meta: &Meta) -> bool {
        meta.owner_references.iter().any(|owner| owner.uid == self.uid)
    }

    pub fn is_our_stamp(&self, stamp: &Stamp) -> bool {
        stamp.names_parent(&self.resource.kind, self.name) && self.rule.names().any(|name| name == stamp.rule)
    }

    /// Whose an object is that has the name of a wanted child.
    pub fn ownership(&self, kind: &Kind, object: &Object, meta: &Meta, is_recorded: bool) -> Ownership {
        if self.owns_everything {
            return Ownership::Ours;
        }
        if let Some(owner) = meta.controller().filter(|owner| !self.is_named_by(owner)) {
            return Ownership::Other(Holder::Controller { kind: owner.kind.to_string(), name: owner.name.to_string() });
        }
        match sealed_stamp(kind, &object.name, meta) {
            Some(stamp) if self.is_our_stamp(&stamp) => Ownership::Ours,
            Some(stamp) => Ownership::Other(Holder::Parent {
                kind: stamp.parent_kind.into(),
                name: stamp.parent(),
                rule: stamp.rule.into(),
            }),
            // The stamp was stripped, but the fields are still ours.
            None if object.managed.fingerprint.is_some() && (is_recorded || self.controls(meta)) => Ownership::Ours,
            None => Ownership::Other(Holder::Nobody),
        }
    }
}

/// An object's stamp, unless that was copied from another object.
pub(super) fn sealed_stamp<'m>(kind: &Kind, name: &Name, meta: &'m Meta) -> Option<Stamp<'m>> {
    meta.stamp().filter(|stamp| stamp.seal == Stamp::seal(kind, name))
}
