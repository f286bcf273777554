//! Which objects a parent has, and which it wants: the record's children, as one reconcile changes them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::desired::{Desired, Disposal, live_hash};
use super::job;
use super::ownership::Identity;
use super::problem::StepIndex;
use super::record::{Entry, Finished, Key};
use super::stored::Stored;
use crate::kinds::Kind;
use crate::object::{Name, Object, Resource};
use crate::rule::Update;

/// An object that may be a child.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub key: Key,
    pub kind: Kind,
    pub name: Name,
    /// Of the child that it was made for.
    pub id: String,
    /// None if only the record knows of it.
    pub seen: Option<Arc<Object>>,
}

/// A wanted child that is not as it should be.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pending {
    pub step: StepIndex,
    /// False while it is not known which objects the step wants, so that any of its kind may be one.
    pub is_named: bool,
}

pub(super) struct Inventory {
    /// The record as it was last stored, but for its children; none for a new parent.
    earlier: Option<Stored>,
    entries: BTreeMap<Key, Entry>,
    claimed: HashSet<Key>,
    pending: Vec<Pending>,
    /// Whether a wanted child can carry no owner reference.
    needs_finalizer: bool,
    own_ready: Vec<String>,
}

impl Inventory {
    pub fn new(mut earlier: Option<Stored>) -> Inventory {
        let children = earlier.as_mut().map(|it| std::mem::take(&mut it.record.children)).unwrap_or_default();
        Inventory {
            entries: children.into_iter().map(|entry| (entry.key(), entry)).collect(),
            own_ready: earlier.as_ref().map(|it| it.extras.own_ready.clone()).unwrap_or_default(),
            claimed: HashSet::new(),
            pending: Vec::new(),
            needs_finalizer: false,
            earlier,
        }
    }

    pub fn earlier(&self) -> Option<&Stored> {
        self.earlier.as_ref()
    }

    /// Notes that this record is now on the parent.
    pub fn stored(&mut self, mut stored: Stored) {
        stored.record.children.clear();
        self.earlier = Some(stored);
    }

    /// The last record, with the children as they are now.
    pub fn record(&self, parent: &Identity) -> Stored {
        let rule = parent.rule;
        let mut stored = self.earlier.clone().unwrap_or_else(|| Stored::new(&rule.name));
        stored.record.rule.clone_from(&rule.name);
        stored.record.children = self.entries.values().cloned().collect();
        let has_ready = |id: &&String| rule.children().any(|(step, child)| step.id == **id && child.ready.is_some());
        stored.extras.own_ready = self.own_ready.iter().filter(has_ready).cloned().collect();
        stored
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// Marks an object as wanted. False if another step or item has claimed it already.
    pub fn claim(&mut self, desired: &Desired) -> bool {
        let is_first = self.claimed.insert(desired.key.clone());
        self.needs_finalizer |= is_first && desired.policy.disposal == Disposal::Finalizer;
        is_first
    }

    pub fn is_claimed(&self, key: &Key) -> bool {
        self.claimed.contains(key)
    }

    pub fn claims(&self) -> usize {
        self.claimed.len()
    }

    pub fn add_pending(&mut self, pending: Pending) {
        self.pending.push(pending);
    }

    pub fn pending(&self) -> &[Pending] {
        &self.pending
    }

    /// Records a child that is as wanted.
    pub fn enter(&mut self, desired: &Desired, parent: &Identity, object: &Object) {
        let (applied, live) = match desired.policy.update {
            Update::Once => Default::default(),
            Update::Apply | Update::Recreate => {
                let uid = object.meta().uid;
                (desired.applied_hash(&uid), live_hash(&uid, object))
            }
        };
        let entry = Entry {
            id: desired.id.clone(),
            api_version: desired.kind().api_version.clone(),
            kind: desired.kind().name.clone(),
            namespace: desired.name.namespace().into(),
            name: desired.name.name().into(),
            finished: job::finished(desired, parent, object),
            applied,
            live,
        };
        self.entries.insert(desired.key.clone(), entry);
    }

    pub fn set_finished(&mut self, key: &Key, finished: Finished) {
        self.entries.get_mut(key).into_iter().for_each(|entry| entry.finished = Some(finished.clone()));
    }

    /// Notes that this child's `ready` holds of an object that fails the built-in check.
    pub fn note_own_ready(&mut self, id: &str) {
        if !self.own_ready.iter().any(|known| known == id) {
            self.own_ready.push(id.into());
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.entries.remove(key);
    }

    /// Everything that the record or a stamp ties to the parent.
    pub fn candidates(&self, stamped: Vec<(Arc<Resource>, Arc<Object>)>) -> Vec<Candidate> {
        let recorded = self.entries.values().map(|it| (it.kind(), it.name(), it.id.clone(), None));
        let stamped = stamped.into_iter().map(|(resource, object)| {
            let id = object.meta().stamp().map_or("", |stamp| stamp.child).into();
            (resource.kind.clone(), object.name.clone(), id, Some(object))
        });
        let all = recorded.chain(stamped).map(|(kind, name, id, seen)| {
            let key = Key::new(&kind, &name);
            (key.clone(), Candidate { key, kind, name, id, seen })
        });
        all.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Whether a wanted child needs the parent to carry the finalizer.
    pub fn needs_finalizer(&self) -> bool {
        self.needs_finalizer
    }

    /// Whether a child that failed, waits or is yet to be pruned could need it.
    pub fn may_need_finalizer(&self, parent: &Identity) -> bool {
        let is_left_behind = |(key, entry): (&Key, &Entry)| !self.is_claimed(key) && !parent.can_own(&entry.name());
        !self.pending.is_empty() || self.entries.iter().any(is_left_behind)
    }
}
