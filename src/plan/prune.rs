//! Deleting children and withdrawing patches, each only when all that depends on it is gone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::delete::{self, Deleter, Grounds, Pruned};
use super::inventory::{Candidate, Inventory};
use super::journal::Journal;
use super::ownership::Identity;
use super::parent::Parent;
use super::patcher::Patcher;
use super::problem::{Detail, Subject, Superseded};
use super::stored::PatchEntry;
use super::{Memory, World};
use crate::rule::Dependents;

/// How often a terminating object of a kind that is not watched is read again.
const TERMINATION_POLL: Duration = Duration::from_secs(30);

/// What is to go, and why.
pub(super) struct Removal {
    pub children: Vec<Candidate>,
    pub patches: Vec<PatchEntry>,
    /// The ids of what may be unwanted too, and stays for now.
    pub held: HashSet<String>,
    pub grounds: Grounds,
}

#[derive(Debug)]
enum Item {
    Patch(PatchEntry),
    Child(Candidate),
}

impl Item {
    fn id(&self) -> &str {
        match self {
            Item::Patch(entry) => &entry.target.id,
            Item::Child(candidate) => &candidate.id,
        }
    }
}

/// Whether a patch's fields are to be taken off. Those on a parent that goes go with it.
pub(super) fn is_withdrawn(parent: &Identity, entry: &PatchEntry, grounds: Grounds) -> bool {
    let mut patches = parent.rule.patches();
    let is_retained =
        entry.retain || patches.any(|(step, it)| it.is_always_retained() && step.record_id() == entry.target.id);
    let is_deleted = matches!(grounds, Grounds::ParentDeleted | Grounds::Teardown);
    let goes_with_parent = is_deleted && parent.is(&entry.target.kind(), &entry.target.name());
    !is_retained && !goes_with_parent
}

/// The items, each after all that depend on it, and for each id all that do.
fn in_order(mut items: Vec<Item>, dependents: &Dependents) -> (Vec<Item>, HashMap<String, BTreeSet<&str>>) {
    let ids: HashSet<&str> = items.iter().map(Item::id).collect();
    let all: HashMap<_, _> = ids.into_iter().map(|id| (id.to_owned(), dependents.of(id))).collect();
    // What depends on a dependent depends on its dependency too, so the dependent has fewer.
    items.sort_by_key(|item| all[item.id()].len());
    (items, all)
}

/// Whether all that was to go has gone, or is reported.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Done,
    Postponed,
}

pub(super) struct Pruner<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
}

impl<W: World> Pruner<'_, '_, W> {
    /// Takes all that is done with off the inventory.
    pub async fn remove(
        &mut self,
        Removal { children, patches, held, grounds }: Removal,
    ) -> Result<Progress, Superseded> {
        let parent = self.parent.identity();
        let all = patches.into_iter().map(Item::Patch).chain(children.into_iter().map(Item::Child));
        let (items, staying): (Vec<_>, Vec<_>) = all.partition(|item| match item {
            Item::Patch(entry) => is_withdrawn(parent, entry, grounds),
            Item::Child(candidate) => delete::may_go(parent, candidate),
        });
        staying.iter().for_each(|item| self.forget(item));
        if items.is_empty() {
            return Ok(Progress::Done);
        } else if let Some(delay) = self.parent.input().hold_deletes {
            self.journal.requeue_after(delay);
            return Ok(Progress::Postponed);
        }
        let is_ordered = grounds != Grounds::ParentDeleted;
        let order = if is_ordered { self.inventory.dependents(parent.rule) } else { Dependents::default() };
        let (items, dependents) = in_order(items, &order);
        let (mut left, mut progress) = (HashSet::new(), Progress::Done);
        for item in &items {
            let (id, is_eager) = (item.id(), delete::eager_step(parent.rule, item.id()).is_some());
            if dependents[id].iter().any(|it| left.contains(it) || (!is_eager && held.contains(*it))) {
                left.insert(id);
                progress = Progress::Postponed;
                continue;
            }
            // A parent that goes is not held for what others hold, unless the order demands it.
            let is_awaited = matches!(grounds, Grounds::Unwanted | Grounds::Teardown)
                || dependents.values().any(|all| all.contains(id));
            let is_done = match item {
                Item::Patch(entry) => Box::pin(self.withdraw(entry)).await?,
                Item::Child(candidate) => Box::pin(self.delete(candidate, grounds, is_awaited)).await?,
            };
            if is_done { self.forget(item) } else { _ = left.insert(id) }
        }
        Ok(progress)
    }

    fn forget(&mut self, item: &Item) {
        match item {
            Item::Patch(entry) => self.inventory.patches.forget(&entry.target.id, entry.target.key()),
            Item::Child(candidate) => self.inventory.forget(&candidate.key),
        }
    }

    async fn withdraw(&mut self, PatchEntry { target, .. }: &PatchEntry) -> Result<bool, Superseded> {
        let Pruner { world, parent, inventory, journal, memory } = self;
        let Err(stop) = (Patcher { world: *world, parent, inventory, journal, memory }).withdraw(target).await else {
            return Ok(true);
        };
        self.journal.add_stop(Subject::Withdrawing(target.kind(), target.name()), stop).map(|()| false)
    }

    async fn delete(&mut self, candidate: &Candidate, grounds: Grounds, is_awaited: bool) -> Result<bool, Superseded> {
        let (Pruner { world, parent, journal, .. }, Candidate { kind, name, .. }) = (self, candidate);
        let stop = match (Deleter { world: *world, parent, journal }).prune(candidate, grounds).await {
            Ok(Pruned::Terminating(finalizers)) if is_awaited => {
                let is_watched = parent.identity().rule.children().any(|(_, child)| child.target.kind.same_as(kind));
                if !is_watched || candidate.seen.is_none() {
                    journal.requeue_after(TERMINATION_POLL);
                }
                Detail::StillTerminating(finalizers).into()
            }
            Ok(_) => return Ok(true),
            Err(stop) => stop,
        };
        let subject = if grounds == Grounds::Teardown { Subject::Deleting } else { Subject::Pruning };
        journal.add_stop(subject(kind.clone(), name.clone()), stop).map(|()| false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::Family;

    #[test]
    fn what_comes_after_a_child_or_reads_it_by_any_way_goes_before_it() {
        let family = Family::new(
            "vars: {name: '{{ children.base.metadata.name }}'}
children:
  base: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
  middle: {if: vars.name, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}
  top: {after: [middle], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}",
        );
        let rule = family.identity().rule;
        let mut inventory = Inventory::new(None);
        [0, 2, 3].into_iter().for_each(|step| inventory.note_starting(&family.desired(step)));
        let items = inventory.candidates(Vec::new()).into_iter().map(Item::Child).collect();
        let (items, dependents) = in_order(items, &rule.dependents);
        assert_eq!(Vec::from_iter(items.iter().map(Item::id)), ["top", "middle", "base"]);
        assert_eq!(dependents["base"], BTreeSet::from(["middle", "top"]));
    }
}
