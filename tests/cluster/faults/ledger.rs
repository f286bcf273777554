//! What must not be lost: retained children, their passwords, and the fields that others have added.

use std::collections::BTreeMap;

use super::objects::{Objects, covers, is_deleting, reference};
use crate::harness::{Value, uid};

/// It describes what etcd holds, so a copy goes with each snapshot, and comes back with it.
#[derive(Clone, Default)]
pub struct Ledger {
    /// The UID and password of each retained child, as first seen.
    retained: BTreeMap<String, (String, Value)>,
    /// By the UID of the object that they were added to. They go with it.
    additions: BTreeMap<String, Vec<Value>>,
    /// The objects that came from a backup, as they were made, by their new UIDs.
    restored: BTreeMap<String, Value>,
}

impl Ledger {
    /// Fails if something is lost, and takes note of new retained children.
    pub fn check(&mut self, children: &Objects) {
        for (name, (first, password)) in &self.retained {
            let now = children.get(name).map(|object| (uid(object), &object["data"]["password"]));
            assert_eq!(now, Some((first.as_str(), password)), "the retained {name} did not stay as it was");
        }
        for (name, object) in children {
            let password = &object["data"]["password"];
            if object["kind"] == "PersistentVolumeClaim" || !password.is_null() {
                assert!(!is_deleting(object), "the retained {name} is being deleted");
                self.retained.insert(name.clone(), (uid(object).into(), password.clone()));
            }
            for addition in self.additions.get(uid(object)).into_iter().flatten() {
                assert!(covers(object, addition), "{name} lost what someone had added, {addition}:\n{object}");
            }
        }
    }

    pub fn add(&mut self, object: &Value, addition: Value) {
        self.additions.entry(uid(object).into()).or_default().push(addition);
    }

    /// What held for `old` now holds for `new`, which was made from its backup.
    pub fn carry_over(&mut self, old: &Value, new: &Value) {
        if let Some((first, _)) = self.retained.get_mut(&reference(new)) {
            *first = uid(new).into();
        }
        let additions = self.additions.remove(uid(old)).unwrap_or_default();
        self.additions.insert(uid(new).into(), additions);
        self.restored.insert(uid(new).into(), new.clone());
    }

    pub fn is_retained(&self, name: &str) -> bool {
        self.retained.contains_key(name)
    }

    /// The object as a restore made it, if one did.
    pub fn as_restored(&self, object: &Value) -> Option<&Value> {
        self.restored.get(uid(object))
    }

    pub fn summary(&self) -> String {
        let additions: usize = self.additions.values().map(Vec::len).sum();
        format!("{} retained children and {additions} added fields kept", self.retained.len())
    }
}
