//! The engine's marks on a child: its labels, its stamp, its retention and its owner reference.

use serde_json::{Value, json};

use super::desired::{Desired, Disposal};
use super::ownership::{Identity, sealed_stamp};
use crate::kinds::Kind;
use crate::object::digest::Digest;
use crate::object::json::{items, map_at};
use crate::object::stamp::{self, Stamp};
use crate::object::{MANAGER, Object, label_value};

const LABELS: [&str; 5] =
    [stamp::MANAGED_BY_LABEL, stamp::RULE_LABEL, stamp::CHILD_LABEL, stamp::PARENT_LABEL, stamp::SHARD_LABEL];
const ANNOTATIONS: [&str; 3] = [stamp::STAMP_ANNOTATION, stamp::DELETE_ANNOTATION, stamp::IGNORE_ANNOTATION];

/// Puts the marks on a manifest, and their hash beside it. `ignored` has the paths as the rule wrote them.
pub(super) fn add(desired: &mut Desired, parent: &Identity, ignored: Vec<Value>) -> Result<(), String> {
    let stamp = Stamp {
        rule: &parent.rule.name,
        child: &desired.id,
        parent_group: parent.resource.kind.group(),
        parent_kind: &parent.resource.kind.name,
        parent_namespace: parent.name.namespace(),
        parent_name: parent.name.name(),
        seal: Stamp::seal(desired.kind(), &desired.name),
    };
    // A chart's selectors may name its own.
    let manager =
        desired.manifest["metadata"]["labels"][stamp::MANAGED_BY_LABEL].as_str().filter(|_| desired.is_of_chart);
    let labels = [
        Some(manager.unwrap_or(MANAGER).into()),
        Some(parent.rule.name.clone()),
        Some(desired.id.clone()),
        Some(label_value(parent.name.name())),
        parent.shard.map(String::from),
    ];
    let retention = match desired.policy.disposal {
        Disposal::Retain => Some("retain"),
        _ => desired.kind().holds_data().then_some("cascade"),
    };
    let ignored = (!ignored.is_empty()).then(|| Value::Array(ignored).to_string());
    let annotations = [Some(stamp.to_string()), retention.map(String::from), ignored];

    let metadata = &mut desired.manifest["metadata"];
    for (part, keys, values) in [("labels", &LABELS[..], &labels[..]), ("annotations", &ANNOTATIONS, &annotations)] {
        let map = map_at(metadata, part)?;
        for (key, value) in keys.iter().zip(values) {
            match value {
                Some(value) => map.insert((*key).into(), value.as_str().into()),
                None => map.remove(*key),
            };
        }
    }
    let labels = map_at(metadata, "labels")?;
    labels.retain(|key, _| key != stamp::ORDERED_LABEL && key != stamp::OWNED_LABEL);
    if desired.policy.disposal == Disposal::Ordered {
        labels.insert(stamp::ORDERED_LABEL.into(), "true".into());
    }
    let is_owned = desired.policy.disposal == Disposal::OwnerReference && !parent.uid.is_empty();
    let owner = is_owned.then(|| parent.owner_reference());
    desired.marks = hash(metadata, owner.as_ref());
    match (owner, metadata.get_mut("ownerReferences")) {
        (Some(owner), Some(Value::Array(owners))) => owners.push(owner),
        (Some(owner), _) => metadata["ownerReferences"] = json!([owner]),
        (None, _) => {}
    }
    Ok(())
}

fn hash(metadata: &Value, owner: Option<&Value>) -> u64 {
    let mut digest = Digest::default();
    for (part, keys) in [("labels", &LABELS[..]), ("annotations", &ANNOTATIONS)] {
        keys.iter().for_each(|key| digest.text(metadata[part][key].as_str().unwrap_or_default()));
    }
    // Only where there is one, so that the hashes of other children stay as they were stored.
    match metadata["labels"][stamp::ORDERED_LABEL].as_str() {
        Some(ordered) => digest.text(ordered),
        None => owner.into_iter().for_each(|owner| digest.json(owner)),
    }
    digest.finish()
}

/// The hash of the marks that a live object has.
pub(super) fn hash_of_live(live: &Object, parent: &Identity) -> u64 {
    let metadata = live.to_json()["metadata"].take();
    let is_ours = |owner: &&Value| owner["controller"] == true && owner["name"] == parent.name.name();
    hash(&metadata, items(&metadata["ownerReferences"]).iter().find(is_ours))
}

/// The merge patch that makes a child outlive its parent, if it would not.
pub(super) fn retention_patch(parent: &Identity, kind: &Kind, live: &Object) -> Option<Value> {
    let (meta, metadata) = (live.meta(), live.to_json()["metadata"].take());
    let is_ours = sealed_stamp(kind, &live.name, &meta).is_some_and(|stamp| parent.is_our_stamp(&stamp));
    (is_ours && !meta.is_deleting() && (parent.is_owner_of(&meta) || !meta.is_retained(kind))).then(|| {
        let others = items(&metadata["ownerReferences"]).iter().filter(|owner| owner["uid"] != *parent.uid);
        json!({"metadata": {
            "annotations": {stamp::DELETE_ANNOTATION: "retain"},
            "ownerReferences": Vec::from_iter(others),
            "resourceVersion": meta.resource_version,
        }})
    })
}

/// The merge patch that gives `live` the marks that it lacks, and changes nothing else.
pub(super) fn patch(desired: &Desired, parent: &Identity, live: &Object) -> Option<Value> {
    if parent.owns_everything {
        return None;
    }
    let (have, want) = (live.to_json()["metadata"].take(), &desired.manifest["metadata"]);
    let mut patch = json!({});
    // The ignored paths belong with the fields, which this leaves alone.
    let annotations = [stamp::STAMP_ANNOTATION, stamp::DELETE_ANNOTATION];
    for (part, keys) in [("labels", &LABELS[..]), ("labels", &[stamp::ORDERED_LABEL]), ("annotations", &annotations)] {
        for key in keys.iter().filter(|key| have[part][key] != want[part][key]) {
            patch[part][key] = want[part][key].clone();
        }
    }
    let (meta, disposal) = (live.meta(), desired.policy.disposal);
    let is_witness = disposal == Disposal::Ordered && meta.label(stamp::OWNED_LABEL).is_some();
    let is_owned = disposal == Disposal::OwnerReference || is_witness;
    // The garbage collector cannot follow a reference to a version that is no longer served.
    let controller = meta.controller().filter(|it| parent.is_named_by(it)).map(|it| (&*it.uid, &*it.api_version));
    let wanted = is_owned.then_some((&*parent.uid, &*parent.resource.kind.api_version));
    if controller != wanted || (disposal == Disposal::Retain && parent.is_owner_of(&meta)) {
        patch["ownerReferences"] = owners(&have, parent, is_owned);
    }
    (patch != json!({})).then(|| {
        patch["resourceVersion"] = have["resourceVersion"].clone();
        json!({"metadata": patch})
    })
}

/// The merge patch that gives a child which is deleted in its turn an owner reference, or takes that away again.
pub(super) fn witness_patch(parent: &Identity, live: &Object, is_owned: bool) -> Value {
    let have = live.to_json()["metadata"].take();
    json!({"metadata": {
        "labels": {stamp::OWNED_LABEL: is_owned.then_some("true")},
        "ownerReferences": owners(&have, parent, is_owned),
        "resourceVersion": have["resourceVersion"],
    }})
}

fn owners(metadata: &Value, parent: &Identity, is_owned: bool) -> Value {
    let all = items(&metadata["ownerReferences"]).iter();
    let others = all.filter(|owner| owner["controller"] != true && owner["uid"] != *parent.uid);
    others.cloned().chain(is_owned.then(|| parent.owner_reference())).collect()
}
