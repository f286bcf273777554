//! A parent whose own writes keep changing what it renders, as when a child reads its own `resourceVersion`.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::ownership::Identity;
use super::patch;
use super::record::{ANNOTATION_PREFIX, Record};
use crate::object::Object;
use crate::rule::{ENGINE_CONDITIONS, RECORD_FIELD};

/// After this many rounds of writes with no other cause, there are no more.
pub(super) const MAX_ROUNDS: u8 = 20;
/// A round that comes later than this many seconds after the last was not woken by it.
const QUIET: u32 = 5;

/// The reconciles in a row that wrote, though nothing had changed but by our own writes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Rounds {
    count: u8,
    /// The hash of what others had written.
    inputs: u32,
    second: u32,
}

impl Rounds {
    pub fn is_endless(&self) -> bool {
        self.count >= MAX_ROUNDS
    }

    /// After a reconcile that wrote, or that would have and was stopped.
    pub fn next(self, inputs: u32, now: Timestamp) -> Rounds {
        let second = now.as_second() as u32;
        let is_echo = inputs == self.inputs && (self.is_endless() || second.wrapping_sub(self.second) <= QUIET);
        Rounds { count: if is_echo { self.count.saturating_add(1) } else { 1 }, inputs, second }
    }
}

/// A hash of all that a reconcile read and that the engine does not write for this parent.
pub(super) fn inputs(
    identity: &Identity,
    revision: &str,
    parent: &Object,
    record: &Record,
    read: &[Arc<Object>],
) -> u32 {
    let unpatched = |object: &Object| {
        let mut json = object.to_json();
        patch::of_rule(identity.rule, object).for_each(|fields| fields.hide(&mut json));
        json
    };
    let (parent, mut hasher) = (&unpatched(parent), DefaultHasher::new());
    revision.hash(&mut hasher);
    let mut hash_fields = |map: &Value, is_ours: &dyn Fn(&str) -> bool| {
        map.as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !is_ours(key))
            .for_each(|field| field.hash(&mut hasher));
    };
    hash_fields(parent, &|key| matches!(key, "metadata" | "status"));
    hash_fields(&parent["metadata"]["labels"], &|_| false);
    hash_fields(&parent["metadata"]["annotations"], &|key| key.starts_with(ANNOTATION_PREFIX));
    let is_reported = |key: &str| {
        [RECORD_FIELD, "conditions", "observedGeneration"].contains(&key) || record.fields.iter().any(|own| own == key)
    };
    hash_fields(&parent["status"], &is_reported);
    for condition in crate::object::json::items(&parent["status"]["conditions"]) {
        let name = condition["type"].as_str().unwrap_or_default();
        if !ENGINE_CONDITIONS.contains(&name) && !record.conditions.iter().any(|own| own == name) {
            condition.hash(&mut hasher);
        }
    }
    // A set, since a child may be read twice, or only by a lookup while its write is held back.
    let mut of_children = BTreeSet::new();
    for object in read {
        let meta = object.meta();
        match meta.stamp().filter(|stamp| identity.is_our_stamp(stamp)) {
            _ if meta.uid == identity.uid => {}
            Some(_) => {
                let mut status = object.to_json()["status"].take();
                status.as_object_mut().map(|status| status.remove("observedGeneration"));
                of_children.insert((status.to_string(), &object.managed.last_editor));
            }
            None if patch::of_rule(identity.rule, object).next().is_some() => {
                let mut json = unpatched(object);
                for raised in ["/metadata/resourceVersion", "/metadata/generation", "/status/observedGeneration"] {
                    json.pointer_mut(raised).map(Value::take);
                }
                json.hash(&mut hasher);
            }
            None => object.version.hash(&mut hasher),
        }
    }
    of_children.hash(&mut hasher);
    hasher.finish() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_quick_rounds_with_the_same_inputs_are_endless_and_any_other_input_ends_that() {
        let at = |second: u32| Timestamp::from_second(second.into()).unwrap();
        let after = |input: fn(u32) -> u32, pace| {
            (1..=30).fold(Rounds::default(), |rounds, n| rounds.next(input(n), at(n * pace)))
        };
        assert_eq!(
            [after(|_| 7, 1), after(|n| n, 1), after(|_| 7, 60)].map(|it| it.is_endless()),
            [true, false, false]
        );
        assert_eq!([7, 8].map(|input| after(|_| 7, 1).next(input, at(9999)).is_endless()), [true, false]);
    }
}
