//! A record as it is stored: the public [`Record`], and the optional fields beside it.
//!
//! A release that does not know an optional field skips it, so these need no new version.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reason;
use super::packed::pack;
use super::record::{self, Entry, Found, Location, Record};
use super::revision::Revision;
use crate::kinds;
use crate::rule::{Dependents, RECORD_FIELD, Rule};

/// What joins the problems in a condition's message.
pub(crate) const SEPARATOR: &str = "; ";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Stored {
    #[serde(flatten)]
    pub record: Record,
    #[serde(flatten)]
    pub extras: Extras,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Extras {
    /// The parent's problems, but for those that a live child shows. It is absent where there is no such problem and
    /// the condition Ready has one clause, and in the records of releases that kept problems only as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Vec<Listed>>,
    /// The ids of the children whose `ready` has overruled the built-in health check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_ready: Vec<String>,
    /// The seal of the parent, in an annotation that lists problems or patches. Other objects inherit annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<u32>,
    /// More about some children, by the hash of their kind and name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, Notes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// Of a Deployment, whose generation rises with the annotation that holds this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<Generation>,
    /// A hash of the status fields as they were sent and as the server stored them, where it filled in defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defaulted_status: Option<String>,
    /// The objects on which the rule may have set fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PatchEntry>,
    /// Under `finalize.ordered`, so that the order holds for children that leave the rule.
    #[serde(skip_serializing_if = "Dependents::is_empty")]
    pub dependents: Dependents,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teardown: Option<Teardown>,
    /// Under `finalize.ordered`: hashes of the parent's UID and of a lasting child that has an owner reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<SeenDeletion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Revision>,
    /// When the parent is next woken. It is for `status` to show; the engine works it out anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<Timestamp>,
}

/// One patch of one object. It is stored before the first apply, and has no hashes until then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PatchEntry {
    #[serde(flatten)]
    pub target: Entry,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
}

/// How a parent is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// What an engine saw of the parent's deletion.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeenDeletion {
    /// A hash of the parent's UID.
    pub parent: String,
    pub propagation: Propagation,
}

/// That `finalize.children` are done with, and the ordered deletion of the children has begun.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Teardown {
    /// A hash of the parent's UID, since a backup may restore the record to another.
    pub parent: String,
    pub since: Timestamp,
}

/// What is known of one child beyond its entry. It is tied to the object's UID, so a fixture has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    /// A hash of that UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub object: String,
    /// Under `update: recreate`: a hash of what the rule gave, without the engine's marks, salted with the UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<String>,
    /// The keys of a Secret that were generated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<Kept>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// While it is being replaced: the replicas that someone else had given the old object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// Of a Secret: the rotations since which all that depends on it has been ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub followed: Vec<String>,
    /// Of a Secret that rotates: the ids of the children that depend on it and have existed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<String>,
}

/// A value that the server kept, though the rule dropped it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// As `managedFields` would name it.
    pub field: Vec<String>,
    /// A hash of the value, salted with the UID.
    pub value: String,
}

/// What is known of a `once` Job that has not finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Run {
    /// It was seen to fail, so whoever deletes it means it to run again.
    Failed,
    /// A record that the parent's author could have written says that the Job with this hash has finished.
    Claimed(String),
}

/// Which engine wrote the record, while another writes it too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub engine: String,
    /// How many reports were overwritten.
    pub count: u32,
}

/// While the parent has the generation `stored`, templates see `shown`: the one before our own writes raised it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub stored: i64,
    pub shown: i64,
}

/// A problem, with no Secret's value in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub reason: Reason,
    /// The id of the child that it is about, or `patches.ID`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
    /// Which of that child's objects, as `NAMESPACE/NAME` or `NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// What is wrong. It does not repeat the child's id.
    pub message: String,
    /// How many more problems of this child, with this reason, there was no room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more: Option<usize>,
}

impl Listed {
    /// Whether this is that problem, or stands for the problems of its sort that were left out.
    pub fn covers(&self, other: &Listed) -> bool {
        let is_alike = self.reason == other.reason && self.child == other.child;
        let is_same_object = self.object.is_none() || other.object.is_none() || self.object == other.object;
        is_alike && (self.more.is_some() || (is_same_object && self.message == other.message))
    }
}

impl Stored {
    pub(super) fn new(rule: &str) -> Stored {
        Stored { record: Record::new(rule), extras: Extras::default() }
    }

    /// The children, then the targets of the patches.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.record.children.iter().chain(self.extras.patches.iter().map(|it| &it.target))
    }

    /// As it is written to a parent.
    pub(super) fn into_json(mut self) -> Value {
        let children = std::mem::take(&mut self.record.children);
        let mut stored = json!({"version": record::VERSION, "rule": self.record.rule});
        if !children.is_empty() {
            stored["children"] = record::pack_children(&children).into();
        }
        if let Value::Object(mut details) = json!(self) {
            details.retain(|key, _| key != "version" && key != "rule");
            if !details.is_empty() {
                stored["details"] = pack(&details).into();
            }
        }
        stored
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Stored::new(&self.record.rule)
    }

    /// Optional fields that cannot be read count as absent.
    fn find_all(parent: &Value) -> Vec<Found<Stored>> {
        record::find_all(parent, |record, json| Stored {
            record,
            extras: Extras::deserialize(json).unwrap_or_default(),
        })
    }

    /// Every rule's record on a parent.
    pub fn all(parent: &Value) -> Vec<Found<Stored>> {
        record::newest(Stored::find_all(parent))
    }

    /// This rule's record, under its name or a former one.
    pub fn of(rule: &Rule, parent: &Value) -> Option<Found<Stored>> {
        record::of_rule(rule, Stored::all(parent))
    }

    /// The record to act on, where it belongs in the status. The parent's author can write an annotation, but not the
    /// status. So an annotation counts in full only if the status shows that the engine served the parent without
    /// keeping a record there.
    pub(super) fn in_status(rule: &Rule, parent: &Value) -> Option<Result<Stored, u64>> {
        let (in_status, in_annotations) =
            Stored::find_all(parent).into_iter().partition(|it| it.location == Location::Status);
        if let Some(found) = record::of_rule(rule, in_status) {
            return Some(found.record);
        }
        let found = record::of_rule(rule, in_annotations)?.record;
        if parent["status"].get(RECORD_FIELD).is_none() && kinds::condition(parent, "Ready").is_some() {
            return Some(found);
        }
        let mut stored = found.ok()?;
        for entry in &mut stored.record.children {
            if let Some(finished) = entry.finished.take() {
                stored.extras.notes.entry(entry.key().digest()).or_default().run = Some(Run::Claimed(finished.job));
            }
        }
        Some(Ok(stored))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Stored {
        Stored::all(&json!({"metadata": {"annotations": {"record.bylaw.dev/r": text}}})).remove(0).record.unwrap()
    }

    fn with_children(count: usize) -> Stored {
        let mut stored = read(include_str!("../../tests/offline/frozen/record-options.json"));
        let first = stored.record.children[0].clone();
        let entry = |index| Entry { name: format!("child-{index}"), ..first.clone() };
        stored.record.children.extend((0..count).map(entry));
        stored.record.version = record::VERSION;
        stored
    }

    #[test]
    fn version_2_is_read_as_it_is_frozen() {
        let plain = include_str!("../../tests/offline/frozen/record-2.json");
        assert_eq!(with_children(2).into_json().to_string(), plain.trim_end());
        assert_eq!(read(plain), with_children(2));
        // Another gzip may give other bytes.
        assert_eq!(read(include_str!("../../tests/offline/frozen/record-2-gzip.json")), with_children(200));
    }

    #[test]
    fn a_damaged_record_counts_as_none() {
        for damage in [json!({"children": "[[1]]"}), json!({"children": []}), json!({"details": "H4sI"})] {
            let mut stored = with_children(2).into_json();
            crate::object::json::merge(&mut stored, damage);
            assert!(Stored::all(&json!({"status": {"bylaw": stored}})).is_empty());
        }
    }

    #[test]
    fn each_frozen_field_of_version_1_moves_to_version_2() {
        let frozen = [
            include_str!("../../tests/offline/frozen/record-options.json"),
            include_str!("../../tests/offline/frozen/record-patches.json"),
            include_str!("../../tests/offline/frozen/record-deletion.json"),
            include_str!("../../tests/offline/frozen/record-time.json"),
            include_str!("../../tests/offline/frozen/record-releases.json"),
            include_str!("../../tests/offline/frozen/record-owing.json"),
            include_str!("../../tests/offline/frozen/record-readers.json"),
        ];
        let [options, ..] = frozen.map(|text| {
            let mut moved = read(&read(text).into_json().to_string());
            assert_eq!(std::mem::replace(&mut moved.record.version, 1), 2);
            assert_eq!(serde_json::to_string(&moved).unwrap(), text.trim_end());
            moved
        });
        assert!(options.extras.notes.contains_key(&options.record.children[0].key().digest()));
    }
}
