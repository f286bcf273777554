//! The record that a parent keeps of its children: where they are, and hashes of what was last applied.
//!
//! It holds no manifest, and proves no ownership. Clusters store it, so any change but a new optional field
//! needs a new version. Version 1 is the JSON of [`Record`]. Version 2 has `version` and `rule` likewise, the
//! children packed in `children`, and all else packed in `details`.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::packed::{pack, unpack};
use crate::kinds::{Kind, group_of};
use crate::object::Name;
use crate::object::digest::{Digest, hex};
use crate::rule::{RECORD_FIELD, Rule};

pub(super) const VERSION: u64 = 2;
/// Followed by the rule's name.
pub const ANNOTATION_PREFIX: &str = "record.bylaw.dev/";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u64,
    pub rule: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Entry>,
    /// The status fields that the rule wrote, so that they go when it stops writing them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Likewise its own conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    /// Hashes of the standing warnings that were sent as Events, so that a restart sends none again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub said: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Progress>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// A hash of the manifest last applied. Both hashes are salted with the child's UID, which is not recorded.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub applied: String,
    /// A hash of our fields as the server held them then.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub live: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Finished>,
}

/// Neighbouring entries, with the id, API version, kind and namespace that they share.
#[derive(Serialize, Deserialize)]
struct Group<T>(T, T, T, T, Vec<Row<T>>);

/// The rest of an entry: its name, its two hashes, and whether it has finished.
#[derive(Serialize, Deserialize)]
struct Row<T>(T, T, T, #[serde(default, skip_serializing_if = "Option::is_none")] Option<Finished>);

/// A Job that need not run again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    /// A hash of what ran.
    pub job: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// Where a parent stands under a rule with `rollout`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub revision: String,
    /// A hash of the parent without its status, which tells an edit.
    pub parent: String,
    pub ready: bool,
    /// When the rollout admitted it, until it is Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted: Option<Timestamp>,
    /// Whether it has been unready for too long since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub halted: bool,
}

/// An object's identity, whatever the version of its API.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    group: String,
    kind: String,
    name: Name,
}

impl Key {
    pub fn new(kind: &Kind, name: &Name) -> Key {
        Key { group: kind.group().into(), kind: kind.name.clone(), name: name.clone() }
    }

    /// What the record files the object's notes under.
    pub fn digest(&self) -> String {
        hex(Digest::of(&[&self.group, &self.kind, self.name.namespace(), self.name.name()]))
    }
}

impl Entry {
    /// An entry that says only where the object is.
    pub(super) fn blank(id: &str, kind: &Kind, name: &Name) -> Entry {
        Entry {
            id: id.into(),
            api_version: kind.api_version.clone(),
            kind: kind.name.clone(),
            namespace: name.namespace().into(),
            name: name.name().into(),
            applied: String::new(),
            live: String::new(),
            finished: None,
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn name(&self) -> Name {
        Name::new(&self.namespace, &self.name)
    }

    fn group(&self) -> [&String; 4] {
        [&self.id, &self.api_version, &self.kind, &self.namespace]
    }

    pub(super) fn key(&self) -> Key {
        Key { group: group_of(&self.api_version).into(), kind: self.kind.clone(), name: self.name() }
    }
}

impl Record {
    pub(super) fn new(rule: &str) -> Record {
        let (children, fields, conditions, said) = Default::default();
        Record { version: VERSION, rule: rule.into(), children, fields, conditions, said, rollout: None }
    }

    /// Every record on a parent, by rule. One that is damaged is left out, since children can be found without it;
    /// one from a later release gives its version.
    pub fn all(parent: &Value) -> Vec<(String, Result<Record, u64>)> {
        newest(find_all(parent, |record, _| record)).into_iter().map(|found| (found.rule, found.record)).collect()
    }

    /// This rule's record, under its name or a former one.
    pub fn of(rule: &Rule, parent: &Value) -> Option<Result<Record, u64>> {
        of_rule(rule, find_all(parent, |record, _| record)).map(|found| found.record)
    }
}

pub(super) fn pack_children(children: &[Entry]) -> String {
    let groups = children.chunk_by(|a, b| a.group() == b.group()).map(|entries| {
        let [id, api_version, kind, namespace] = entries[0].group();
        let rows = entries.iter().map(|it| Row(&it.name, &it.applied, &it.live, it.finished.clone()));
        Group(id, api_version, kind, namespace, rows.collect())
    });
    pack(&Vec::from_iter(groups))
}

fn unpack_children(text: &str) -> Option<Vec<Entry>> {
    let mut children = Vec::new();
    for Group(id, api_version, kind, namespace, rows) in unpack::<Vec<Group<String>>>(text)? {
        // Each row repeats these, and no real ones are so long.
        if id.len() + api_version.len() + kind.len() + namespace.len() > 1024 || children.len() + rows.len() > 50_000 {
            return None;
        }
        children.extend(rows.into_iter().map(|Row(name, applied, live, finished)| {
            let [id, api_version, kind, namespace] = [&id, &api_version, &kind, &namespace].map(String::clone);
            Entry { id, api_version, kind, namespace, name, applied, live, finished }
        }));
    }
    Some(children)
}

/// The fields of a stored record under the names that version 1 gives them. The children may be missing.
pub(super) fn details(stored: &Value) -> Option<Cow<'_, Value>> {
    if stored["version"] != VERSION {
        return Some(Cow::Borrowed(stored));
    }
    let mut fields: Map<String, Value> = match stored.get("details") {
        Some(text) => unpack(text.as_str()?)?,
        None => Map::new(),
    };
    fields.extend(["version", "rule"].map(|key| (key.into(), stored[key].clone())));
    Some(Cow::Owned(fields.into()))
}

/// Where on its parent a record is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Location {
    Status,
    Annotation,
}

/// A record as it was found on a parent.
pub(crate) struct Found<T> {
    pub rule: String,
    pub location: Location,
    /// The error is the version of a record that a later release wrote.
    pub record: Result<T, u64>,
}

/// The records in annotations, then the one in the status. `complete` is given each record with its JSON.
pub(super) fn find_all<T>(parent: &Value, complete: impl Fn(Record, &Value) -> T) -> Vec<Found<T>> {
    let read = |rule: &str, location, stored: &Value| {
        let record = match stored["version"].as_u64() {
            Some(version) if version > VERSION => Err(version),
            version => {
                let details = details(stored)?;
                let mut record = Record::deserialize(&*details).ok()?;
                if let (Some(VERSION), Some(children)) = (version, stored.get("children")) {
                    record.children = unpack_children(children.as_str()?)?;
                }
                Ok(complete(record, &details))
            }
        };
        Some(Found { rule: rule.into(), location, record })
    };
    let annotations = parent["metadata"]["annotations"].as_object().into_iter().flatten();
    let in_annotations = annotations.filter_map(|(key, text)| {
        read(key.strip_prefix(ANNOTATION_PREFIX)?, Location::Annotation, &serde_json::from_str(text.as_str()?).ok()?)
    });
    let in_status = &parent["status"][RECORD_FIELD];
    in_annotations.chain(in_status["rule"].as_str().and_then(|rule| read(rule, Location::Status, in_status))).collect()
}

/// One record for each rule. An annotation is removed when the record moves to the status, but not the reverse, so it
/// is the newer.
pub(super) fn newest<T>(mut all: Vec<Found<T>>) -> Vec<Found<T>> {
    if all.split_last().is_some_and(|(last, others)| others.iter().any(|other| other.rule == last.rule)) {
        all.pop();
    }
    all
}

pub(super) fn of_rule<T>(rule: &Rule, mut all: Vec<Found<T>>) -> Option<Found<T>> {
    let index = rule.names().find_map(|name| all.iter().position(|found| found.rule == name))?;
    Some(all.swap_remove(index))
}
