//! One reconcile's part in a [`Rivalry`]: noticing the other engine, and answering it.

use k8s_openapi::jiff::Timestamp;

use super::inventory::{Candidate, Inventory};
use super::journal::Journal;
use super::parent::{Parent, Writes};
use super::problem::{Detail, Subject};
use super::rivalry::{self, Rivalry, report_hash};
use super::stored::Signature;
use super::{Memory, World, delete};

#[derive(Default)]
pub(super) struct Contest {
    /// The rivalry as it was. It stands if this reconcile finds nothing to dispute.
    before: Option<Rivalry>,
    /// Whether something would have been pruned, but for another engine.
    withholds_deletion: bool,
}

impl Contest {
    /// Notes whether the report on the parent is another's. None if it is too soon to answer that.
    pub fn begin(
        parent: &Parent,
        inventory: &Inventory,
        memory: &mut Memory,
        journal: &mut Journal,
    ) -> Option<Contest> {
        let (input, json) = (parent.input(), parent.json());
        let is_overwritten = match memory.trace.report {
            Some(ours) => report_hash(input, json).is_some_and(|hash| hash != ours),
            // A rivalry outlasts a restart.
            None => memory.rivalry.is_none() && inventory.earlier().is_some_and(|it| it.extras.signature.is_some()),
        };
        memory.rivalry.take_if(|rivalry| !is_overwritten && rivalry.is_forgotten(input.now));
        let before = memory.rivalry.clone();
        if is_overwritten {
            if let Some(delay) = before.as_ref().and_then(|rivalry| rivalry.next_answer(input.now)) {
                journal.requeue_after(delay);
                return None;
            }
            let earlier = before.clone().filter(|rivalry| !rivalry.is_forgotten(input.now));
            memory.rivalry = Some(Rivalry::answer(earlier, rivalry::signature(input, json), input.now));
        }
        Some(Contest { before, withholds_deletion: false })
    }

    /// Whether these may be pruned. An object with our stamp that this engine did not make, and that has appeared
    /// since its last reconcile, is a sign of another engine too, and comes before that one's report.
    pub fn allows_pruning(&mut self, unwanted: &[Candidate], parent: &Parent, memory: &mut Memory) -> bool {
        let (now, has_served) = (parent.input().now, memory.trace.report.is_some());
        let deletable = || unwanted.iter().filter(|it| delete::is_deletable(parent.identity(), it));
        let is_anothers = |it: &Candidate| !it.is_recorded && memory.unanswered(&it.key).is_empty();
        if memory.rivalry.is_none() && has_served && deletable().any(is_anothers) {
            memory.rivalry = Some(Rivalry::answer(None, None, now));
        }
        let has_rival = memory.rivalry(now).is_some();
        self.withholds_deletion = has_rival && deletable().next().is_some();
        !has_rival
    }

    pub fn report(&self, now: Timestamp, memory: &mut Memory, journal: &mut Journal) {
        let Some((lasts, rivalry)) = memory.rivalry.as_mut().and_then(|it| Some((it.lasts(now)?, it))) else { return };
        journal.requeue_after(lasts);
        if rivalry.is_contested() {
            let detail = Detail::RivalEngine(rivalry.rival.clone());
            if !std::mem::replace(&mut rivalry.is_reported, true) {
                journal.warn_of(Subject::Whole, detail.clone());
            }
            journal.add(Subject::Whole, detail);
        }
    }

    pub fn signature(&self, now: Timestamp, memory: &Memory, world: &impl World) -> Option<Signature> {
        memory.rivalry(now)?.signature(world.engine_name(), self.withholds_deletion)
    }

    /// Remembers how the report was left.
    pub fn end(&mut self, parent: &Parent, memory: &mut Memory) {
        let writes = parent.writes();
        memory.trace.report = report_hash(parent.input(), parent.json()).filter(|_| writes != Writes::Unanswered);
        if writes == Writes::None && !self.withholds_deletion {
            memory.rivalry = self.before.take();
        }
    }
}
