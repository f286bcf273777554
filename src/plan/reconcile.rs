//! One reconcile of one parent: its steps, then pruning, then the report.

mod leaving;

use std::collections::HashSet;
use std::time::Duration;

use super::contest::Contest;
use super::delete::{self, Grounds};
use super::desired::uid_hash;
use super::expand::Values;
use super::inventory::{Candidate, Inventory};
use super::journal::{Journal, Report};
use super::ownership::Identity;
use super::parent::{Finalizer, Parent, Writes};
use super::problem::{Detail, Requeue, Subject, Superseded};
use super::prune::{Progress, Pruner, Removal};
use super::report::{self, Reporter};
use super::steps::Steps;
use super::stored::{Listed, Stored};
use super::{Input, Memory, Outcome, Reason, State, Turn, World, feedback, lineage, propagation, rollout, witness};
use crate::rule::Timing;

/// Brings one parent's children and status to what its rule wants, as far as they can be now.
pub async fn reconcile(input: &Input<'_>, memory: &mut Memory, world: &mut impl World) -> Outcome {
    reconcile_in_detail(input, memory, world).await.outcome
}

/// The same, with the problems as data.
pub(crate) async fn reconcile_in_detail(input: &Input<'_>, memory: &mut Memory, world: &mut impl World) -> Report {
    memory.forget_calm(input.now);
    memory.roster = None;
    let json = input.parent.to_json();
    let identity = Identity::new(input, &json["metadata"]);
    let mut reconcile = Reconcile {
        journal: Journal::new(identity.rule, identity.name),
        parent: Parent::new(input, &identity, json),
        inventory: Inventory::new(None),
        turn: Turn::Done,
        contest: Contest::default(),
        memory,
        world,
    };
    if let Err(Superseded) = reconcile.run().await {
        reconcile.remember();
        reconcile.journal.set_state(State::Superseded);
    }
    // The reply that showed the missing fields was to our own write, and so wakes nothing.
    if reconcile.parent.was_read_in_part() {
        reconcile.journal.requeue_after(Duration::ZERO);
    }
    let report = reconcile.journal.finish(reconcile.turn);
    let is_deleting = reconcile.parent.is_deleting();
    reconcile.memory.roster.take_if(|roster| is_deleting || !roster.close(&report.outcome, input.now));
    report
}

struct Reconcile<'a, W> {
    world: &'a mut W,
    memory: &'a mut Memory,
    parent: Parent<'a>,
    inventory: Inventory,
    journal: Journal<'a>,
    turn: Turn,
    contest: Contest,
}

impl<'a, W: World> Reconcile<'a, W> {
    async fn run(&mut self) -> Result<(), Superseded> {
        let identity = self.parent.identity();
        let rule = identity.rule;
        // A rule whose children are of its own kind would otherwise breed for ever.
        if !self.parent.is_in_shard() || self.parent.is_own_child() {
            self.journal.set_state(State::Released);
            return Ok(());
        }
        let (input, json) = (self.parent.input(), self.parent.json());
        let on_parent = if input.record_in_status {
            Stored::in_status(rule, json)
        } else {
            Stored::of(rule, json).map(|it| it.record)
        };
        self.parent.recall(on_parent.as_ref().and_then(|record| record.as_ref().ok()?.extras.generation));
        let unsaved = self.memory.unsaved.take().filter(|(uid, _)| *uid == identity.uid).map(|(_, record)| Ok(record));
        let has_unsaved = unsaved.is_some();
        match unsaved.or(on_parent).transpose() {
            Ok(record) => self.inventory = Inventory::new(record),
            Err(version) => return Box::pin(self.reporter().refuse_record(version)).await,
        }
        let is_stale = |parent: &str| !self.parent.is_deleting() || parent != uid_hash(&identity.uid);
        self.inventory.teardown.take_if(|it| is_stale(&it.parent));
        self.inventory.deletion.take_if(|it| is_stale(&it.parent));
        self.journal.saw(&rule.watch.kind, input.parent);
        if self.parent.is_deleting() {
            if self.parent.finalizer() == Finalizer::Absent
                && self.parent.has_former_finalizer()
                && let Err(stop) = Box::pin(self.parent.set_finalizer(self.world, Finalizer::Absent)).await
            {
                self.journal.add_stop(Subject::Parent, stop)?;
                return Box::pin(self.report(None)).await;
            }
            return Box::pin(self.finalize()).await;
        }
        if !rule.watch.selector.matches_object(self.parent.json()) {
            return Box::pin(self.unselect()).await;
        }
        self.memory.release = None;
        self.turn = rollout::turn_by(input.operator, self.inventory.earlier().map(|stored| &stored.record));
        match Contest::begin(&self.parent, &self.inventory, self.memory, &mut self.journal) {
            Some(contest) if !self.awaits_turn().await => self.contest = contest,
            _ => {
                if has_unsaved {
                    self.remember();
                }
                return Ok(());
            }
        }
        let result = self.serve().await;
        self.contest.end(&self.parent, self.memory);
        result
    }

    async fn serve(&mut self) -> Result<(), Superseded> {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        if self.parent.is_stamped() && Box::pin(self.ends_chain()).await? {
            return Box::pin(self.report(None)).await;
        }
        if identity.rule.finalize.is_some()
            && let Err(stop) = self.parent.set_finalizer(self.world, Finalizer::Present).await
        {
            self.journal.add_stop(Subject::Parent, stop)?;
        }
        let mut values = self.steps().await?;
        if self.journal.has_expired() && !input.mode.keep_manifests {
            // If a finalizer holds it, the watch brings it back.
            self.journal.set_state(State::Released);
            return Ok(());
        }
        if !self.parent.is_paused() && !self.memory.trace.rounds.is_endless() {
            self.prune_unwanted().await?;
        }
        self.contest.report(input.now, self.memory, &mut self.journal);
        self.report_round(&mut values).await
    }

    async fn prune_unwanted(&mut self) -> Result<(), Superseded> {
        let (identity, candidates) = (self.parent.identity(), self.candidates());
        let mut unclaimed: Vec<_> =
            candidates.iter().filter(|it| !self.inventory.is_claimed(&it.key)).cloned().collect();
        let mut children = delete::unwanted(identity, &self.inventory, self.journal.findings(), candidates);
        if !self.contest.allows_pruning(&children, &self.parent, self.memory) {
            return Ok(());
        }
        let has_dependents = |it: &Candidate| !identity.rule.dependents.of(&it.id).is_empty();
        // A create whose reply was lost is in no record, and a watch may lag. What it depends on must not go first.
        if children.iter().any(|it| delete::is_deletable(identity, it) && has_dependents(it)) {
            let mut unseen = match Box::pin(self.live_candidates()).await {
                Ok(listed) => listed,
                Err(failure) => return self.journal.add_stop(Subject::Parent, failure.into()),
            };
            unseen
                .retain(|it| !self.inventory.is_claimed(&it.key) && unclaimed.iter().all(|known| known.key != it.key));
            children.extend(delete::unwanted(identity, &self.inventory, self.journal.findings(), unseen.clone()));
            unclaimed.extend(unseen);
        }
        let (patches, held_patches) = self.inventory.patches.unclaimed(identity);
        if !children.is_empty() || !patches.is_empty() {
            let going: HashSet<_> = children.iter().map(|it| &it.key).collect();
            let held = unclaimed.into_iter().filter(|it| !going.contains(&it.key) && delete::may_go(identity, it));
            let held_patches = held_patches.into_iter().filter(|it| !it.retain).map(|it| it.target.id);
            let held = held.map(|it| it.id).chain(held_patches).collect();
            self.remove(Removal { children, patches, held, grounds: Grounds::Unwanted }).await?;
        }
        // A preview has not stored the children that this is decided from.
        if identity.rule.is_ordered() && !self.parent.input().mode.assume_ready {
            let candidates = self.candidates();
            for (child, is_owned) in witness::changes(identity, &self.inventory, &candidates) {
                if let Err(stop) = Box::pin(witness::set_owned(self.world, &mut self.parent, child, is_owned)).await {
                    let step = identity.rule.steps.iter().position(|step| step.record_id() == child.id);
                    let subject = step.map_or(Subject::Whole, |step| Subject::Step(step, Some(child.name.clone())));
                    return self.journal.add_stop(subject, stop);
                }
            }
        }
        Ok(())
    }

    /// Whether a parent that a rule made, and that has no child yet, must get none.
    async fn ends_chain(&mut self) -> Result<bool, Superseded> {
        let identity = self.parent.identity();
        let is_open =
            |it: &Listed| it.child.is_none() && matches!(it.reason, Reason::EndlessChain | Reason::RequestFailed);
        let has_passed = self.inventory.earlier().is_some_and(|it| !it.extras.problems.iter().flatten().any(is_open));
        if has_passed || self.inventory.entries().next().is_some() || identity.rule.children().next().is_none() {
            return Ok(false);
        }
        let ancestors = lineage::ancestors(self.world, identity, self.parent.input().parent).await;
        match ancestors.map(|ancestors| lineage::endless_chain(identity, self.parent.json(), &ancestors)) {
            Ok(None) => return Ok(false),
            Ok(Some(rules)) => self.journal.add(Subject::Whole, Detail::EndlessChain(rules)),
            Err(failure) => self.journal.add_stop(Subject::Parent, failure.into())?,
        }
        Ok(true)
    }

    /// Reports, and counts the rounds of writes that only our own writes caused.
    async fn report_round(&mut self, values: &mut Values<'_>) -> Result<(), Superseded> {
        let (input, identity, rounds) = (self.parent.input(), self.parent.identity(), self.memory.trace.rounds);
        let reads_itself =
            values.observed().iter().any(|it| it.name == *identity.name && it.meta().uid == identity.uid);
        let is_status_held = rounds.is_endless() && reads_itself;
        if is_status_held {
            self.journal.add(Subject::Whole, Detail::Feedback);
        }
        let result = self.report((!is_status_held).then_some(values)).await;
        self.journal.wake_at(values.clock().next_change());
        let has_written = self.journal.has_updated_a_child() || (reads_itself && self.parent.writes() != Writes::None);
        if has_written || rounds.is_endless() {
            let (record, revision) = (self.inventory.record(identity).record, &input.operator.revision);
            let inputs = feedback::inputs(identity, revision, self.parent.object(), &record, values.observed());
            self.memory.trace.rounds = rounds.next(inputs, input.now);
            if rounds.is_endless() && !self.memory.trace.rounds.is_endless() {
                self.journal.requeue_after(Duration::ZERO);
            }
        }
        result
    }

    async fn steps(&mut self) -> Result<Values<'a>, Superseded> {
        let Reconcile { world, memory, parent, inventory, journal, .. } = self;
        Steps { world: *world, parent, inventory, journal, memory, rotators: Vec::new() }.run().await
    }

    fn candidates(&mut self) -> Vec<Candidate> {
        self.inventory.candidates(self.world.stamped())
    }

    async fn remove(&mut self, removal: Removal) -> Result<Progress, Superseded> {
        let Reconcile { world, memory, parent, inventory, journal, .. } = self;
        Box::pin(Pruner { world: *world, parent, inventory, journal, memory }.remove(removal)).await
    }

    fn reporter(&mut self) -> Reporter<'_, 'a, W> {
        let Reconcile { world, memory, parent, journal, .. } = self;
        Reporter { world: *world, parent, journal, memory }
    }

    /// `values` is none if the steps have not run.
    async fn report(&mut self, mut values: Option<&mut Values<'_>>) -> Result<(), Superseded> {
        let identity = self.parent.identity();
        // A child that failed or waits may be one that needs the finalizer, so it goes only when all is well.
        let is_unsure = values.is_none()
            || self.parent.input().hold_deletes.is_some()
            || self.inventory.may_need_finalizer(identity);
        let is_needed =
            identity.rule.finalize.is_some() || self.inventory.needs_finalizer(identity) || self.parent.is_deleting();
        let finalizer = match (is_needed, is_unsure) {
            (true, _) => Finalizer::Present,
            (false, true) => self.parent.finalizer(),
            // The rule is no longer ordered, but this child was left without an owner reference.
            (false, false) if self.parent.finalizer() == Finalizer::Present && self.has_ordered_child() => {
                Finalizer::Present
            }
            (false, false) => Finalizer::Absent,
        };
        let mut stored = self.inventory.record(identity);
        if !self.parent.is_deleting() {
            let children = if identity.rule.is_ordered() { self.candidates() } else { Vec::new() };
            stored.extras.witness = propagation::lasting_witness(identity, &children, stored.extras.witness.as_deref());
        }
        let declared = report::declare(&self.parent, values.as_deref_mut(), &mut stored.record, &mut self.journal);
        let wake = values.and_then(|values| values.clock().next_change());
        self.journal.wake_at(wake);
        stored.extras.wake = wake.filter(|_| identity.rule.timing == Timing::Public);
        let progress = rollout::progress(&self.parent, stored.record.rollout.take(), self.turn, &mut self.journal);
        self.turn = progress.as_ref().and_then(|progress| progress.admitted).map_or(Turn::Done, Turn::Moving);
        stored.record.rollout = progress;
        stored.extras.signature = self.contest.signature(self.parent.input().now, self.memory, self.world);
        if finalizer == Finalizer::Present && !is_needed {
            self.parent.input().hold_deletes.into_iter().for_each(|delay| self.journal.requeue_after(delay));
        }
        if let Some(stored) = self.reporter().publish(stored, declared, finalizer).await? {
            self.inventory.stored(stored);
            // A child that was not rendered has yet to learn how its Job ended.
            if !(0..identity.rule.steps.len()).any(|step| self.inventory.has_unrendered(step)) {
                self.memory.departed.clear();
            }
        }
        Ok(())
    }

    fn has_ordered_child(&mut self) -> bool {
        self.candidates().iter().any(|it| it.is_ordered() && delete::may_go(self.parent.identity(), it))
    }

    /// Keeps what was applied, so that the next reconcile need not apply it again.
    fn remember(&mut self) {
        let identity = self.parent.identity();
        let mut stored = self.inventory.record(identity);
        self.parent.add_admission(&mut stored);
        self.memory.unsaved.get_or_insert((identity.uid.clone(), stored));
    }

    /// Whether a rollout leaves the parent as it is for now.
    async fn awaits_turn(&mut self) -> bool {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        if self.turn != Turn::Waiting || self.parent.is_paused() {
            return false;
        }
        match Box::pin(rollout::is_undisturbed(&self.parent, &self.inventory, self.world)).await {
            Ok(false) => return false,
            Ok(true) if self.world.admit() => {
                let mut stored = self.inventory.record(identity);
                stored.record.rollout = Some(rollout::admitted(&self.parent));
                self.parent.admit(stored);
                self.turn = Turn::Moving(input.now);
                return false;
            }
            Ok(true) => {}
            // Not knowing is no reason to move.
            Err(_) => self.journal.requeue(Requeue::WithBackoff),
        }
        self.journal.set_state(State::Ready);
        true
    }
}
