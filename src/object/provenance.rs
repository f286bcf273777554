//! What is kept of an object's `managedFields` beyond [`super::Managed`].

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::Value;

use super::fields::{is_main, is_our_apply, is_ours};
use super::stamp::{DELETE_ANNOTATION, ORDERED_LABEL, STAMP_ANNOTATION};

#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(crate) struct Provenance {
    /// The field set of our apply, without its metadata, as JSON. The children of one template share one.
    applied: Option<Arc<str>>,
    /// Whether another manager has the stamp, as the one that restored a backup does.
    pub shares_stamp: bool,
    /// Whether the object has had its stamp since it was created.
    pub was_created_stamped: bool,
    /// Whether a patch of ours set its retention, which no apply can then remove.
    pub has_patched_retention: bool,
    /// Likewise, whether one marked it as deleted in its turn.
    pub has_patched_order: bool,
}

pub(super) fn owns_annotation(entry: &Value, key: &str) -> bool {
    owns(entry, "f:annotations", key)
}

fn owns(entry: &Value, part: &str, key: &str) -> bool {
    entry["fieldsV1"]["f:metadata"][part]
        .as_object()
        .is_some_and(|owned| owned.keys().any(|member| member.get(2..) == Some(key)))
}

impl Provenance {
    pub(super) fn new(entries: &[Value], metadata: &Value) -> Provenance {
        if metadata["annotations"].get(STAMP_ANNOTATION).is_none() {
            return Provenance::default();
        }
        let applied = entries.iter().find(|entry| is_our_apply(entry)).and_then(|entry| entry["fieldsV1"].as_object());
        let applied = applied.map(|set| set.iter().filter(|(member, _)| *member != "f:metadata"));
        let applied = applied.and_then(|members| serde_json::to_string(&Vec::from_iter(members)).ok());
        let stamper = entries.iter().find(|entry| !is_ours(entry) && owns_annotation(entry, STAMP_ANNOTATION));
        let is_creator = |entry: &Value| {
            entry["time"] == metadata["creationTimestamp"] && entry["fieldsV1"]["f:metadata"]["f:labels"].is_object()
        };
        let our_patches = || entries.iter().filter(|entry| is_ours(entry) && !is_our_apply(entry));
        Provenance {
            applied: applied.map(|text| intern(&text)),
            shares_stamp: stamper.is_some(),
            was_created_stamped: stamper.map_or(!entries.iter().any(is_main), is_creator),
            has_patched_retention: our_patches().any(|entry| owns_annotation(entry, DELETE_ANNOTATION)),
            has_patched_order: our_patches().any(|entry| owns(entry, "f:labels", ORDERED_LABEL)),
        }
    }

    /// The field set of our apply, without its metadata.
    pub fn applied_fields(&self) -> Value {
        let members = self.applied.as_deref().and_then(|text| serde_json::from_str::<Vec<(String, Value)>>(text).ok());
        members.into_iter().flatten().collect()
    }

    pub fn has_same_fields_as(&self, other: &Provenance) -> bool {
        self.applied == other.applied
    }
}

fn intern(text: &str) -> Arc<str> {
    static ALL: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);
    let mut all = ALL.lock();
    if let Some(known) = all.get(text) {
        return known.clone();
    }
    // Only when the table is full, so that the cost is spread over the insertions.
    if all.len() == all.capacity() {
        all.retain(|it| Arc::strong_count(it) > 1);
        let used = all.len();
        all.reserve(used);
    }
    let text: Arc<str> = text.into();
    all.insert(text.clone());
    text
}
