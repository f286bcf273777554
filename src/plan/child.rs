//! One wanted object: reading it, deciding on it, doing what was decided, and entering that in the inventory.

use std::sync::Arc;

use super::apply::{Applied, Applier, CREATE_SUCCESSOR};
use super::decide::{self, Action, Extent, Situation, Write};
use super::desired::Desired;
use super::inventory::Inventory;
use super::journal::Journal;
use super::memory::Stage;
use super::parent::Parent;
use super::problem::{Detail, Obstacle, Requeue, StepIndex, Stop};
use super::{Memory, Verdict, World, job};
use crate::kinds::Health;
use crate::object::{FailureKind, Object, merge};

/// How one wanted object was left.
#[derive(Default)]
pub(super) struct Observed {
    /// The live object, if there is one and it is ours.
    pub live: Option<Arc<Object>>,
    /// Its health, where that is not the live object's.
    pub health: Option<Health>,
    /// Whether it is known if there is one.
    pub is_read: bool,
}

pub(super) struct Converger<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
    pub desired: &'r Desired,
}

impl<W: World> Converger<'_, '_, W> {
    pub async fn converge(
        &mut self,
        live: Option<&Arc<Object>>,
        unready_dependency: Option<StepIndex>,
        observed: &mut Observed,
    ) -> Result<(), Stop> {
        let (desired, input) = (self.desired, self.parent.input());
        let situation =
            Situation { unready_dependency, ..situation(self.parent, self.inventory, self.memory, desired, live) };
        let action = decide::decide(&situation);
        (observed.health, observed.is_read) = (None, true);
        observed.live = match action {
            Action::Keep => live.cloned(),
            Action::Refuse(_) => None,
            _ => situation.ours().cloned(),
        };
        // A Job that is to run again does so whatever holds it up now, though its deletion is then forgotten.
        if live.is_none()
            && job::runs_once(desired)
            && self.memory.possible_start(&desired.key).is_none()
            && !matches!(action, Action::Finished(_) | Action::Wait(Detail::EndUnseen(_)))
        {
            self.inventory.forget(&desired.key);
        }
        match action {
            Action::Keep => live.into_iter().for_each(|live| self.enter(live)),
            Action::Observe => return Ok(()),
            Action::Finished(finished) => {
                observed.live = Some(job::stand_in(&desired.name, &finished));
                observed.health = Some(if finished.failed {
                    Health::Failed("it was cleaned up since".into())
                } else {
                    Health::Ready
                });
                self.inventory.set_finished(&desired.key, finished);
            }
            Action::Refuse(detail) => {
                // That our Job has finished stays true, whoever has its name now.
                if self.inventory.entry(&desired.key).is_some_and(|entry| entry.finished.is_none()) {
                    self.inventory.forget(&desired.key);
                }
                return Err(detail.into());
            }
            Action::Wait(detail) => {
                match detail {
                    // No watch tells when an object that is yet to be adopted has gone.
                    Detail::Terminating if observed.live.is_none() => self.journal.requeue(Requeue::WithBackoff),
                    Detail::Contested(..) if self.memory.note_contested(&desired.key) => {
                        self.journal.warn_of(desired.subject(), detail.clone());
                    }
                    _ => {}
                }
                return Err(detail.into());
            }
            Action::Write(write) => {
                // A person's word for a rerun counts from here.
                if live.is_none()
                    && self
                        .memory
                        .possible_start(&desired.key)
                        .is_some_and(|it| job::could_be_gone(desired, it, input.now))
                {
                    self.memory.forget_attempts(&desired.key);
                }
                // The reply to its creation was lost, so the record does not say from what it was made.
                let earlier = self.memory.unanswered(&desired.key).into_iter().find(|it| *it != desired.content);
                if let Some((live, content)) = observed.live.as_ref().zip(earlier) {
                    self.inventory.note_rendering(desired, live, content);
                }
                let object = self.write(live, &write).await?;
                self.enter(&object);
                let is_assumed = input.mode.assume_ready && write.extent == Extent::Manifest;
                (observed.live, observed.health) = (Some(object), is_assumed.then_some(Health::Ready));
            }
        }
        let kept = self
            .inventory
            .notes(&desired.key)
            .iter()
            .flat_map(|notes| &notes.kept)
            .map(|it| merge::field_names(&it.field).join("."))
            .collect::<Vec<_>>();
        if kept.is_empty() { Ok(()) } else { Err(Detail::Kept(kept.join(", ").into()).into()) }
    }

    fn enter(&mut self, object: &Object) {
        self.inventory.enter(self.desired, self.parent.identity(), object);
        self.memory.forget_attempts(&self.desired.key);
    }

    /// Makes sure that the child is retained or not as the rule says, whatever came of its apply.
    pub async fn mend_retention(&mut self, observed: &mut Observed) -> Result<(), Stop> {
        let live = observed.live.clone();
        if let Some(write) =
            decide::mend_retention(&situation(self.parent, self.inventory, self.memory, self.desired, live.as_ref()))
        {
            observed.live = Some(Box::pin(self.write(live.as_ref(), &write)).await?);
        }
        Ok(())
    }

    /// Gives the object as it then is, and notes the change that this made.
    async fn write(&mut self, before: Option<&Arc<Object>>, write: &Write) -> Result<Arc<Object>, Stop> {
        let (desired, now) = (self.desired, self.parent.input().now);
        let (mut live, mut write) = (before, write);
        let (object, kept) = loop {
            if live.is_none() && job::may_vanish(desired) {
                Box::pin(self.announce_start()).await?;
            }
            let situation = situation(self.parent, self.inventory, self.memory, desired, live);
            match (Applier { world: self.world, parent: self.parent, journal: self.journal })
                .write(&situation, write)
                .await
            {
                Ok(Applied::Written(object, kept)) => break (object, kept),
                Ok(Applied::Deleted) => {
                    if self.inventory.notes(&desired.key).is_none_or(|notes| notes.replicas.is_none()) {
                        self.inventory.forget(&desired.key);
                    }
                    self.memory.forget_attempts(&desired.key);
                    self.memory.note_attempt(&desired.key, Stage::OldObjectDeleted, now);
                    (live, write) = (None, &CREATE_SUCCESSOR);
                }
                Ok(Applied::NoteReplicas(replicas)) => {
                    self.inventory.note_replicas(&desired.key, replicas);
                    Box::pin(self.store_record()).await?;
                }
                Err(stop) => return Err(self.note_failure(live, stop)),
            }
        };
        self.inventory.note_kept(&desired.key, kept);
        if before.is_none_or(|before| before.version != object.version || before.text() != object.text()) {
            self.journal.changed(write.verdict, &desired.id, desired.kind(), &desired.name);
            if write.verdict == Verdict::Repaired {
                self.memory.note_repair(&desired.key, now);
            }
        }
        Ok(object)
    }

    /// Stores that a Job is about to start, since it could end and be cleaned up before the next record is stored.
    async fn announce_start(&mut self) -> Result<(), Stop> {
        self.inventory.note_starting(self.desired);
        self.store_record().await.inspect_err(|_| self.forget_unstarted_job())
    }

    async fn store_record(&mut self) -> Result<(), Stop> {
        self.parent.store_record(self.world, self.inventory.record(self.parent.identity())).await
    }

    fn forget_unstarted_job(&mut self) {
        if job::may_vanish(self.desired) && self.memory.possible_start(&self.desired.key).is_none() {
            self.inventory.forget(&self.desired.key);
        }
    }

    /// Keeps what a failed write tells, and gives the problem to report.
    fn note_failure(&mut self, live: Option<&Arc<Object>>, stop: Stop) -> Stop {
        let (desired, now) = (self.desired, self.parent.input().now);
        let is_passing = stop.is_failure(FailureKind::Transient) || stop.is_failure(FailureKind::Stale);
        match (live, &stop) {
            // From here on a change of the rendering can be told.
            (Some(live), Stop::Problem(Detail::NotReplaced(_, Obstacle::Unchanged))) => {
                self.inventory.note_rendering(desired, live, desired.content);
            }
            (Some(live), _) if is_passing && self.memory.before_failed_update(&desired.key).is_none() => {
                self.memory.note_attempt(&desired.key, Stage::UpdateFailed(live.clone()), now);
            }
            (Some(_), _) => {}
            // It exists.
            (None, _) if stop.is_failure(FailureKind::Stale) => {}
            (None, _) => {
                if is_passing {
                    self.memory.note_attempt(&desired.key, Stage::Unanswered(desired.content), now);
                }
                if matches!(&stop, Stop::Problem(Detail::Request(it)) if it.may_have_been_stored())
                    && job::may_vanish(desired)
                {
                    self.memory.note_attempt(&desired.key, Stage::JobMayHaveStarted, now);
                }
                self.forget_unstarted_job();
                if stop.is_failure(FailureKind::Forbidden) && self.memory.was_just_replaced(&desired.key) {
                    return Detail::QuotaLags.into();
                }
            }
        }
        stop
    }
}

fn situation<'s, 'a: 's>(
    parent: &Parent<'a>,
    inventory: &'s Inventory,
    memory: &'s Memory,
    desired: &'s Desired,
    live: Option<&'s Arc<Object>>,
) -> Situation<'s> {
    let (now, notes) = (parent.input().now, inventory.notes(&desired.key));
    Situation {
        desired,
        live,
        notes,
        before_failed_update: memory.before_failed_update(&desired.key),
        entry: inventory.entry(&desired.key),
        parent: parent.identity(),
        parent_is_deleting: parent.is_deleting(),
        parent_is_paused: parent.is_paused(),
        parent_has_rival: memory.rivalry(now).is_some(),
        parent_feeds_itself: memory.trace.rounds.is_endless(),
        unready_dependency: None,
        repair_delay: memory.repair_delay(&desired.key, now),
        departed: &memory.departed,
        may_rerun: live.is_none()
            && job::runs_once(desired)
            && (memory.possible_start(&desired.key).is_some_and(|start| !job::could_be_gone(desired, start, now))
                || parent.allows_rerun(&job::token(desired, parent.identity(), notes))),
    }
}
