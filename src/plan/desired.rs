//! One object as it should be, whatever produced it.

use std::sync::Arc;

use serde_json::Value;

use super::problem::{StepIndex, Subject};
use super::record::Key;
use crate::kinds::Kind;
use crate::object::digest::{Digest, hex};
use crate::object::{FieldPath, Name, Object, Request, Resource, Verb};
use crate::rule::Update;

#[derive(Debug, Clone)]
pub(super) struct Desired {
    pub step: StepIndex,
    /// The id of that step.
    pub id: String,
    pub resource: Arc<Resource>,
    pub name: Name,
    pub key: Key,
    /// With the engine's marks.
    pub manifest: Value,
    /// A hash of what the rule gave, without the ignored fields.
    pub content: u64,
    /// A hash of the engine's marks.
    pub marks: u64,
    /// The fields whose live value is kept.
    pub ignored: Vec<FieldPath>,
    /// The keys of a Secret whose live value is kept.
    pub generated: Vec<String>,
    pub policy: Policy,
    pub is_of_chart: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Policy {
    pub update: Update,
    pub disposal: Disposal,
    /// Whether an object that nothing controls may be taken over.
    pub adopt: bool,
    pub phase: Phase,
    /// Whether its owner reference will tell an ordered deletion from an orphan one.
    pub is_witness: bool,
}

/// What becomes of a child when its parent is deleted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Disposal {
    /// The garbage collector deletes it.
    OwnerReference,
    /// It can carry no owner reference, so the engine holds the parent and deletes it.
    Finalizer,
    /// The engine deletes it once the children that depend on it are gone.
    Ordered,
    Retain,
}

impl Disposal {
    pub fn needs_finalizer(self) -> bool {
        matches!(self, Disposal::Finalizer | Disposal::Ordered)
    }
}

/// When a child is wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Ordinary,
    /// Only while its parent is being deleted.
    Finalize,
}

impl Desired {
    pub fn kind(&self) -> &Kind {
        &self.resource.kind
    }

    pub fn ignores_replicas(&self) -> bool {
        ".spec.replicas".parse().is_ok_and(|path: FieldPath| self.ignored.contains(&path))
    }

    pub fn subject(&self) -> Subject {
        match self.is_of_chart {
            true => Subject::OfChart(self.step, self.kind().clone(), self.name.clone()),
            false => Subject::Step(self.step, Some(self.name.clone())),
        }
    }

    pub fn request<'a>(&'a self, verb: Verb<'a>) -> Request<'a> {
        Request { resource: &self.resource, name: &self.name, verb }
    }

    /// The hash that the record keeps once this is applied to the object with that UID.
    pub fn applied_hash(&self, uid: &str) -> String {
        hex(Digest::of(&[uid, &hex(self.content), &hex(self.marks)]))
    }
}

/// The hash by which the record tells a change of the rule's rendering from any other.
pub(super) fn rendered_hash(uid: &str, content: u64) -> String {
    hex(Digest::of(&[uid, &hex(content)]))
}

pub(super) fn uid_hash(uid: &str) -> String {
    hex(Digest::of(&[uid]))
}

/// The hash that the record keeps of the live values of our fields.
pub(super) fn live_hash(uid: &str, object: &Object) -> String {
    hex(Digest::of(&[uid, &hex(object.managed.fingerprint.unwrap_or_default())]))
}
