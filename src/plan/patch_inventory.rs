//! Which objects a parent has patched, and which it wants to: the record's patches, as one reconcile changes them.

use std::collections::{BTreeMap, HashSet};

use super::ownership::Identity;
use super::patch::DesiredPatch;
use super::record::{Entry, Key};
use super::stored::PatchEntry;
use crate::object::{Name, Object};

/// A patch's id, and its target.
type PatchKey = (String, Key);

#[derive(Default)]
pub(super) struct PatchInventory {
    entries: BTreeMap<PatchKey, PatchEntry>,
    claimed: HashSet<PatchKey>,
    /// The ids of the patches that have an item whose target is not known.
    unnamed: HashSet<String>,
    /// Whether a wanted patch is not in place, for another reason than a conflict with one that departs.
    has_unwritten: bool,
}

impl PatchInventory {
    pub fn new(entries: Vec<PatchEntry>) -> PatchInventory {
        let entries = entries.into_iter().map(|it| ((it.target.id.clone(), it.target.key()), it)).collect();
        PatchInventory { entries, ..PatchInventory::default() }
    }

    pub fn entries(&self) -> impl Iterator<Item = &PatchEntry> {
        self.entries.values()
    }

    pub fn entry(&self, desired: &DesiredPatch) -> Option<&Entry> {
        self.entries.get(&(desired.id.clone(), desired.key())).map(|entry| &entry.target)
    }

    /// Marks a patch of this target as wanted.
    pub fn claim(&mut self, id: &str, target: Key) {
        self.claimed.insert((id.into(), target));
    }

    pub fn claims(&self) -> usize {
        self.claimed.len()
    }

    pub fn note_unnamed(&mut self, id: String) {
        self.unnamed.insert(id);
        self.note_unwritten();
    }

    pub fn note_unwritten(&mut self) {
        self.has_unwritten = true;
    }

    /// Records that the target may have the patch's fields, and whether they are to stay.
    pub fn announce(&mut self, desired: &DesiredPatch) -> &mut Entry {
        let blank =
            || PatchEntry { target: Entry::blank(&desired.id, &desired.resource.kind, &desired.name), retain: false };
        let entry = self.entries.entry((desired.id.clone(), desired.key())).or_insert_with(blank);
        entry.retain = desired.retain;
        entry.target.api_version.clone_from(&desired.resource.kind.api_version);
        &mut entry.target
    }

    /// Records a patch that is as wanted.
    pub fn enter(&mut self, desired: &DesiredPatch, parent: &Identity, target: &Object) {
        let entry = self.announce(desired);
        [entry.applied, entry.live] = desired.hashes(parent, target);
    }

    /// Records that a patch's fields are to stay on this target or, if that is not known, on all.
    pub fn retain(&mut self, id: &str, target: Option<&Name>) {
        let is_meant = |it: &Entry| it.id == id && target.is_none_or(|name| it.name() == *name);
        self.entries.values_mut().for_each(|it| it.retain |= is_meant(&it.target));
    }

    /// The ids that have left the rule, and still have fields to withdraw from this target.
    pub fn departing(&self, parent: &Identity, target: Key) -> impl Iterator<Item = &str> {
        let is_departing = move |it: &&PatchEntry| it.target.key() == target && has_left(parent, &it.target.id);
        self.entries().filter(is_departing).filter(|it| !it.retain).map(|it| it.target.id.as_str())
    }

    pub fn forget(&mut self, id: &str, target: Key) {
        self.entries.remove(&(id.into(), target));
    }

    /// The patches that no step has claimed: those that are known to be unwanted, and those that may still be wanted.
    /// An id that has left the rule may have become any other, which takes its fields over before it goes.
    pub fn unclaimed(&self, parent: &Identity) -> (Vec<PatchEntry>, Vec<PatchEntry>) {
        let unclaimed = self.entries.iter().filter(|(key, _)| !self.claimed.contains(key)).map(|(_, it)| it.clone());
        unclaimed.partition(|it| {
            let awaits_successor = self.has_unwritten && has_left(parent, &it.target.id);
            !self.unnamed.contains(&it.target.id) && !awaits_successor
        })
    }

    /// Whether there is anything to withdraw before the parent goes.
    pub fn needs_finalizer(&self, parent: &Identity) -> bool {
        self.entries().any(|it| !it.retain && !parent.is(&it.target.kind(), &it.target.name()))
    }
}

fn has_left(parent: &Identity, id: &str) -> bool {
    !parent.rule.patches().any(|(step, _)| step.record_id() == id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Kind;
    use crate::plan::testing::Family;

    #[test]
    fn a_patch_is_unwanted_only_when_no_step_may_still_want_its_fields() {
        let family = Family::new("patches: {a: {template: {apiVersion: v1, kind: ConfigMap}}}");
        let entry = |id| Entry::blank(id, &Kind::new("v1", "ConfigMap"), &Name::new("n", "x"));
        type Adjust<'a> = &'a dyn Fn(&mut PatchInventory);
        let table: [(Adjust, _); 4] = [
            (&|_| {}, "patches.a patches.left"),
            (&|it| it.claim("patches.a", entry("").key()), "patches.left"),
            (&|it| it.note_unwritten(), "patches.a"),
            (&|it| it.note_unnamed("patches.a".into()), ""),
        ];
        for (adjust, expected) in table {
            let entries = ["patches.a", "patches.left"].map(|id| PatchEntry { target: entry(id), retain: false });
            let mut inventory = PatchInventory::new(entries.into());
            adjust(&mut inventory);
            let unwanted: Vec<_> =
                inventory.unclaimed(&family.identity()).0.into_iter().map(|it| it.target.id).collect();
            assert_eq!(unwanted.join(" "), expected);
        }
    }
}
