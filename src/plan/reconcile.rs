//! One reconcile of one parent: its steps, then pruning, then the report; or, for a parent that goes, letting it go.

use std::time::Duration;

use super::delete::{self, Deleter, Progress};
use super::expand::Values;
use super::finalize::{self, Circumstances, Decision};
use super::inventory::{Candidate, Inventory};
use super::journal::{Journal, Notice, Report, Skip};
use super::ownership::Identity;
use super::parent::{Finalizer, Parent};
use super::problem::{Detail, Requeue, Stop, Subject, Superseded};
use super::report::{self, Reporter};
use super::steps::Steps;
use super::stored::Stored;
use super::{Cascade, Input, Memory, Outcome, State, Turn, World, rollout};
use crate::object::FailureKind;

/// How often a parent whose `finalize` is blocked looks whether its namespace is being deleted.
const NAMESPACE_PROBE: Duration = Duration::from_secs(30);

/// Brings one parent's children and status to what its rule wants, as far as they can be now.
pub async fn reconcile(input: &Input<'_>, memory: &mut Memory, world: &mut impl World) -> Outcome {
    reconcile_in_detail(input, memory, world).await.outcome
}

/// The same, with the problems as data.
pub(crate) async fn reconcile_in_detail(input: &Input<'_>, memory: &mut Memory, world: &mut impl World) -> Report {
    memory.forget_calm(input.now);
    let json = input.parent.to_json();
    let identity = Identity::new(input, &json["metadata"]);
    let mut reconcile = Reconcile {
        journal: Journal::new(identity.rule, identity.name),
        parent: Parent::new(input, &identity, json),
        inventory: Inventory::new(None),
        turn: Turn::Done,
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
    reconcile.journal.finish(reconcile.turn)
}

struct Reconcile<'a, W> {
    world: &'a mut W,
    memory: &'a mut Memory,
    parent: Parent<'a>,
    inventory: Inventory,
    journal: Journal<'a>,
    turn: Turn,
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
        let unsaved = self.memory.unsaved.take().filter(|(uid, _)| *uid == identity.uid).map(|(_, record)| Ok(record));
        match unsaved.or_else(|| Some(Stored::of(rule, self.parent.json())?.record)).transpose() {
            Ok(record) => self.inventory = Inventory::new(record),
            Err(version) => return Box::pin(self.reporter().refuse_record(version)).await,
        }
        self.journal.saw(&rule.watch.kind, self.parent.input().parent);
        if self.parent.is_deleting() {
            return Box::pin(self.finalize()).await;
        }
        if !rule.watch.selector.matches_object(self.parent.json()) {
            let children = delete::on_release(self.candidates());
            return Box::pin(self.let_go(children, None)).await;
        }
        if self.awaits_turn().await {
            return Ok(());
        }
        if rule.finalize.is_some()
            && let Err(stop) = self.parent.set_finalizer(self.world, Finalizer::Present).await
        {
            self.journal.add_stop(Subject::Parent, stop)?;
        }
        let mut values = self.steps().await?;
        if !self.parent.is_paused() {
            let candidates = self.candidates();
            self.prune(delete::unwanted(identity, &self.inventory, self.journal.findings(), candidates)).await?;
        }
        self.report(Some(&mut values)).await
    }

    async fn steps(&mut self) -> Result<Values<'a>, Superseded> {
        let Reconcile { world, memory, parent, inventory, journal, .. } = self;
        Steps { world: *world, parent, inventory, journal, memory }.run().await
    }

    fn candidates(&mut self) -> Vec<Candidate> {
        self.inventory.candidates(self.world.stamped())
    }

    async fn prune(&mut self, candidates: Vec<Candidate>) -> Result<Progress, Superseded> {
        let Reconcile { world, parent, inventory, journal, .. } = self;
        Deleter { world: *world, parent, journal }.prune(inventory, candidates).await
    }

    fn reporter(&mut self) -> Reporter<'_, 'a, W> {
        let Reconcile { world, memory, parent, journal, .. } = self;
        Reporter { world: *world, parent, journal, memory }
    }

    /// `values` is none if the steps have not run.
    async fn report(&mut self, values: Option<&mut Values<'_>>) -> Result<(), Superseded> {
        let identity = self.parent.identity();
        // A child that failed or waits may be one that needs the finalizer, so it goes only when all is well.
        let is_unsure = values.is_none() || self.inventory.may_need_finalizer(identity);
        let is_needed =
            identity.rule.finalize.is_some() || self.inventory.needs_finalizer() || self.parent.is_deleting();
        let finalizer = match (is_needed, is_unsure) {
            (true, _) => Finalizer::Present,
            (false, true) => self.parent.finalizer(),
            (false, false) => Finalizer::Absent,
        };
        let mut stored = self.inventory.record(identity);
        let declared = report::declare(&self.parent, values, &mut stored.record, &mut self.journal);
        let progress = rollout::progress(&self.parent, stored.record.rollout.take(), self.turn, &mut self.journal);
        self.turn = progress.as_ref().and_then(|progress| progress.admitted).map_or(Turn::Done, Turn::Moving);
        stored.record.rollout = progress;
        if let Some(stored) = self.reporter().publish(stored, declared, finalizer).await? {
            self.inventory.stored(stored);
        }
        Ok(())
    }

    /// Keeps what was applied, so that the next reconcile need not apply it again.
    fn remember(&mut self) {
        let identity = self.parent.identity();
        let mut stored = self.inventory.record(identity);
        if let Turn::Moving(since) = self.turn
            && !self.parent.has_unstored_admission()
            && rollout::turn_by(self.parent.input().operator, Some(&stored.record)) == Turn::Waiting
        {
            stored.record.rollout =
                Some(super::record::Progress { admitted: Some(since), ..rollout::admitted(&self.parent) });
        }
        self.memory.unsaved.get_or_insert((identity.uid.clone(), stored));
    }

    /// Whether a rollout leaves the parent as it is for now.
    async fn awaits_turn(&mut self) -> bool {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        self.turn = rollout::turn_by(input.operator, self.inventory.earlier().map(|stored| &stored.record));
        if self.turn != Turn::Waiting || self.parent.is_paused() {
            return false;
        }
        let mut stored = self.inventory.record(identity);
        match Box::pin(rollout::is_undisturbed(&self.parent, &self.inventory, self.world)).await {
            Ok(false) => return false,
            Ok(true) if self.world.admit() => {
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
        if Stored::of(identity.rule, self.parent.json()).and_then(|found| found.record.ok()) != Some(stored) {
            self.remember();
        }
        true
    }

    async fn finalize(&mut self) -> Result<(), Superseded> {
        if self.parent.finalizer() == Finalizer::Absent {
            self.journal.set_state(State::Released);
            return Ok(());
        }
        let identity = self.parent.identity();
        let cascade = self.parent.cascade().or(self.memory.cascade);
        let mut values = None;
        if identity.rule.finalize.is_some() {
            self.journal.warn_once(Notice::Deleting);
            let decision = if cascade == Some(Cascade::Foreground) && finalize::has_children(identity.rule) {
                Decision::LetGo(Some(Notice::FinalizeSkipped(Skip::Foreground)))
            } else {
                let values = values.insert(self.steps().await?);
                let circumstances = self.circumstances(values).await;
                finalize::decide(identity.rule, self.journal.findings(), &circumstances)
            };
            let is_held = matches!(decision, Decision::Hold(_));
            match decision {
                Decision::Hold(problems) => self.journal.replace_findings(problems),
                Decision::LetGo(notice) => {
                    self.journal.replace_findings(Vec::new());
                    notice.into_iter().for_each(|notice| self.journal.warn_once(notice));
                }
            }
            self.journal.add(Subject::Whole, Detail::Finalizing);
            self.report(values.as_mut()).await?;
            if is_held {
                let left = finalize::time_left(identity.rule, self.parent.json(), self.parent.input().now);
                left.into_iter().for_each(|left| self.journal.requeue_after(left));
                return Ok(());
            }
            self.journal.replace_findings(Vec::new());
        }
        let children = delete::on_deletion(identity, cascade, self.candidates());
        self.let_go(children, values.as_mut()).await
    }

    async fn circumstances(&mut self, values: &Values<'_>) -> Circumstances {
        let (identity, findings) = (self.parent.identity(), self.journal.findings());
        let mut is_terminating = findings.iter().any(|it| it.detail.is_failure(FailureKind::NamespaceTerminating));
        if !is_terminating && identity.resource.namespaced && finalize::is_blocked(identity.rule, findings) {
            self.journal.requeue_after(NAMESPACE_PROBE);
            is_terminating = finalize::probe_namespace(self.world, identity.name).await;
        }
        Circumstances {
            namespace_is_terminating: is_terminating,
            children_are_gone: finalize::children_are_gone(identity, values, &self.candidates()),
            time_left: finalize::time_left(identity.rule, self.parent.json(), self.parent.input().now),
        }
    }

    /// Deletes these children, then takes all that is the engine's off the parent.
    async fn let_go(&mut self, children: Vec<Candidate>, values: Option<&mut Values<'_>>) -> Result<(), Superseded> {
        if self.parent.is_paused() && children.iter().any(|it| delete::may_delete(self.parent.identity(), it)) {
            self.journal.add(Subject::Whole, Detail::DeletionPaused);
            return self.report(values).await;
        }
        let progress = self.prune(children).await?;
        if !self.journal.findings().is_empty() {
            return self.report(values).await;
        }
        if progress == Progress::Postponed {
            return Ok(());
        }
        match self.release().await {
            Ok(()) => self.journal.set_state(State::Released),
            Err(stop) => self.journal.add_stop(Subject::Parent, stop)?,
        }
        Ok(())
    }

    async fn release(&mut self) -> Result<(), Stop> {
        if self.parent.is_deleting() {
            return self.parent.set_finalizer(self.world, Finalizer::Absent).await;
        }
        let earlier = self.inventory.earlier().map(|stored| stored.record.clone());
        self.reporter().clear(earlier).await
    }
}
