//! Which objects a parent has, and which it wants: the record's children, as one reconcile changes them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::desired::{Desired, Disposal, live_hash, rendered_hash, uid_hash};
use super::ownership::Identity;
use super::patch_inventory::PatchInventory;
use super::problem::StepIndex;
use super::record::{self, Entry, Finished, Key};
use super::revision::Revision;
use super::stored::{Kept, Notes, Run, SeenDeletion, Stored, Teardown};
use super::{job, kept};
use crate::kinds::{Health, Kind};
use crate::object::stamp::ORDERED_LABEL;
use crate::object::{Name, Object, Resource};
use crate::rule::{Child, Dependents, Rule, Update};

/// An object that may be a child.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub key: Key,
    pub kind: Kind,
    pub name: Name,
    /// Of the child that it was made for.
    pub id: String,
    pub is_recorded: bool,
    /// None if only the record knows of it.
    pub seen: Option<Arc<Object>>,
}

impl Candidate {
    /// Whether it was made to be deleted by the engine in its turn, and not by the garbage collector.
    pub fn is_ordered(&self) -> bool {
        self.seen.as_ref().is_some_and(|object| object.meta().label(ORDERED_LABEL).is_some())
    }
}

/// A wanted child that is not as it should be.
#[derive(Debug, Clone)]
pub(super) enum Pending {
    /// It is not known which objects the step wants, so any of its kind may be one.
    Unnamed(StepIndex),
    /// One object of the step waits or was refused. None if it could not be rendered.
    Unwritten(StepIndex, Option<Key>),
    /// Someone else's object has the name.
    Taken(StepIndex),
}

impl Pending {
    pub fn step(&self) -> StepIndex {
        let (Pending::Unnamed(step) | Pending::Unwritten(step, _) | Pending::Taken(step)) = self;
        *step
    }
}

pub(super) struct Inventory {
    /// The record as it was last stored, but for its children; none for a new parent.
    earlier: Option<Stored>,
    entries: BTreeMap<Key, Entry>,
    notes: BTreeMap<Key, Notes>,
    claimed: HashSet<Key>,
    pending: Vec<Pending>,
    /// Whether a wanted child can carry no owner reference.
    needs_finalizer: bool,
    own_ready: Vec<String>,
    pub patches: PatchInventory,
    pub teardown: Option<Teardown>,
    pub deletion: Option<SeenDeletion>,
    pub revisions: Vec<Revision>,
}

impl Inventory {
    pub fn new(mut earlier: Option<Stored>) -> Inventory {
        let children = earlier.as_mut().map(|it| std::mem::take(&mut it.record.children)).unwrap_or_default();
        let mut notes = earlier.as_mut().map(|it| std::mem::take(&mut it.extras.notes)).unwrap_or_default();
        let has_notes = !notes.is_empty();
        let keys = children.iter().filter(|_| has_notes).map(Entry::key);
        Inventory {
            notes: keys.filter_map(|key| notes.remove(&key.digest()).map(|notes| (key, notes))).collect(),
            entries: children.into_iter().map(|entry| (entry.key(), entry)).collect(),
            own_ready: earlier.as_ref().map(|it| it.extras.own_ready.clone()).unwrap_or_default(),
            patches: PatchInventory::new(
                earlier.as_mut().map(|it| std::mem::take(&mut it.extras.patches)).unwrap_or_default(),
            ),
            teardown: earlier.as_ref().and_then(|it| it.extras.teardown.clone()),
            deletion: earlier.as_ref().and_then(|it| it.extras.deletion.clone()),
            revisions: earlier.as_ref().map(|it| it.extras.releases.clone()).unwrap_or_default(),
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
        stored.record.version = record::VERSION;
        stored.record.rule.clone_from(&rule.name);
        // The parent sets this as it writes the record.
        stored.extras.generation = None;
        stored.record.children = self.entries.values().cloned().collect();
        stored.extras.notes = self.notes.iter().map(|(key, notes)| (key.digest(), notes.clone())).collect();
        let has_ready = |id: &&String| rule.children().any(|(step, child)| step.id == **id && rule.judges(child));
        stored.extras.own_ready = self.own_ready.iter().filter(has_ready).cloned().collect();
        stored.extras.patches = self.patches.entries().cloned().collect();
        stored.extras.dependents = if rule.is_ordered() { self.dependents(rule) } else { Dependents::default() };
        stored.extras.teardown.clone_from(&self.teardown);
        stored.extras.deletion.clone_from(&self.deletion);
        stored.extras.releases.clone_from(&self.revisions);
        stored
    }

    /// The rule's order, with the stored one for what has left the rule and is still there.
    pub fn dependents(&self, rule: &Rule) -> Dependents {
        let mut dependents = rule.dependents.clone();
        if let Some(earlier) = self.earlier.as_ref().map(|it| &it.extras.dependents).filter(|it| **it != dependents) {
            let recorded = self.entries().chain(self.patches.entries().map(|it| &it.target));
            let mut lingering: HashSet<&str> = recorded.map(|entry| entry.id.as_str()).collect();
            rule.steps.iter().for_each(|step| _ = lingering.remove(step.record_id().as_str()));
            dependents.inherit(earlier, |id| lingering.contains(id));
        }
        dependents
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn notes(&self, key: &Key) -> Option<&Notes> {
        self.notes.get(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// Marks an object as wanted. False if another step or item has claimed it already.
    pub fn claim(&mut self, desired: &Desired) -> bool {
        let is_first = self.claimed.insert(desired.key.clone());
        self.needs_finalizer |= is_first && desired.policy.disposal.needs_finalizer();
        is_first
    }

    /// Keeps an object from being pruned, though nothing is written to it.
    pub fn spare(&mut self, key: Key, needs_finalizer: bool) {
        self.claimed.insert(key);
        self.needs_finalizer |= needs_finalizer;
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

    /// Whether the step has objects that were not rendered, and so not claimed.
    pub fn has_unrendered(&self, step: StepIndex) -> bool {
        self.pending
            .iter()
            .any(|it| matches!(it, Pending::Unnamed(own) | Pending::Unwritten(own, None) if *own == step))
    }

    /// Records a child that is as wanted.
    pub fn enter(&mut self, desired: &Desired, parent: &Identity, object: &Object) {
        let (uid, update) = (object.meta().uid, desired.policy.update);
        let mut entry = Entry { finished: job::finished(desired, parent, object), ..blank_entry(desired) };
        if update != Update::Once {
            (entry.applied, entry.live) = (desired.applied_hash(&uid), live_hash(&uid, object));
        }
        let is_unfinished = job::runs_once(desired) && entry.finished.is_none();
        // An empty list says that none of a retained Secret's keys was generated.
        let lists_keys = !desired.generated.is_empty()
            || (desired.kind().is_secret() && desired.policy.disposal == Disposal::Retain);
        let earlier = self.notes.remove(&desired.key).unwrap_or_default();
        let mut notes = Notes {
            followed: earlier.followed,
            readers: earlier.readers,
            object: String::new(),
            replicas: None,
            rendered: (update == Update::Recreate).then(|| rendered_hash(&uid, desired.content)),
            generated: lists_keys.then(|| desired.generated.clone()),
            kept: kept::remaining(earlier.kept, object),
            run: (is_unfinished && matches!(object.health, Health::Failed(_))).then_some(Run::Failed),
        };
        if is_unfinished || notes.rendered.is_some() {
            notes.object = uid_hash(&uid);
        }
        if notes != Notes::default() && !uid.is_empty() {
            self.notes.insert(desired.key.clone(), notes);
        }
        self.entries.insert(desired.key.clone(), entry);
    }

    /// Records that a `once` Job may have started.
    pub fn note_starting(&mut self, desired: &Desired) {
        self.entries.insert(desired.key.clone(), blank_entry(desired));
    }

    /// Records a child that was found without an entry.
    pub fn note_found(&mut self, Candidate { key, id, kind, name, .. }: &Candidate) {
        self.entries.entry(key.clone()).or_insert_with(|| Entry::blank(id, kind, name));
    }

    /// Records from what content a live object counts as made, unless that is known.
    pub fn note_rendering(&mut self, desired: &Desired, live: &Object, content: u64) {
        let uid = live.meta().uid;
        let is_known = self.notes(&desired.key).is_some_and(|it| it.object == uid_hash(&uid) && it.rendered.is_some());
        if desired.policy.update == Update::Recreate && !is_known {
            self.entries.entry(desired.key.clone()).or_insert_with(|| blank_entry(desired));
            let notes = self.notes.entry(desired.key.clone()).or_default();
            (notes.object, notes.rendered) = (uid_hash(&uid), Some(rendered_hash(&uid, content)));
        }
    }

    pub fn note_replicas(&mut self, key: &Key, replicas: i64) {
        self.notes.entry(key.clone()).or_default().replicas = Some(replicas);
    }

    pub fn notes_mut(&mut self, key: &Key) -> Option<&mut Notes> {
        self.notes.get_mut(key)
    }

    pub fn note_kept(&mut self, key: &Key, kept: Vec<Kept>) {
        if !kept.is_empty() {
            self.notes.entry(key.clone()).or_default().kept.extend(kept);
        }
    }

    /// Whether a value was generated for this key before, in this Secret or under the child's former name.
    pub fn has_generated(&self, desired: &Desired, child: &Child, key: &str, live: Option<&Object>) -> bool {
        let is_same =
            |(own, entry): &(&Key, &Entry)| **own == desired.key || (entry.id == desired.id && child.each.is_none());
        self.entries.iter().filter(is_same).any(|(own, _)| {
            match self.notes(own).and_then(|notes| notes.generated.as_ref()) {
                Some(keys) => keys.iter().any(|generated| generated == key),
                // Earlier releases listed no keys.
                None => live.is_none(),
            }
        })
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
        self.notes.remove(key);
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
            (key.clone(), Candidate { is_recorded: self.entries.contains_key(&key), key, kind, name, id, seen })
        });
        all.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Whether a wanted child or a patch needs the parent to carry the finalizer.
    pub fn needs_finalizer(&self, parent: &Identity) -> bool {
        self.needs_finalizer || self.patches.needs_finalizer(parent)
    }

    /// Whether a child that failed, waits or is yet to be pruned could need it.
    pub fn may_need_finalizer(&self, parent: &Identity) -> bool {
        let is_left_behind = |(key, entry): (&Key, &Entry)| !self.is_claimed(key) && !parent.can_own(&entry.name());
        !self.pending.is_empty() || self.entries.iter().any(is_left_behind)
    }
}

fn blank_entry(desired: &Desired) -> Entry {
    Entry::blank(&desired.id, desired.kind(), &desired.name)
}
