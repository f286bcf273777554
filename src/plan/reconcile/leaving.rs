//! The reconcile of a parent that is deleted, or that has left the rule's selector.

use std::collections::HashSet;
use std::time::Duration;

use super::Reconcile;
use crate::object::{Failure, FailureKind};
use crate::plan::delete::{self, Grounds};
use crate::plan::desired::uid_hash;
use crate::plan::expand::Values;
use crate::plan::finalize::{self, Circumstances, Decision};
use crate::plan::inventory::Candidate;
use crate::plan::journal::{Notice, Skip};
use crate::plan::memory::Release;
use crate::plan::parent::Finalizer;
use crate::plan::problem::{Detail, Finding, Stop, Subject, Superseded};
use crate::plan::prune::{self, Progress, Removal};
use crate::plan::stored::Teardown;
use crate::plan::{Cascade, Reason, State, World};

/// How often a parent whose `finalize` is blocked looks whether its namespace is being deleted.
const NAMESPACE_PROBE: Duration = Duration::from_secs(30);

impl<'a, W: World> Reconcile<'a, W> {
    /// Lets a parent go that has left the rule's selector, but only once: what it has after that is another engine's.
    pub(super) async fn unselect(&mut self) -> Result<(), Superseded> {
        let (uid, at) = (self.parent.identity().uid.clone(), self.parent.input().now);
        if let Some(release) = self.memory.release.as_mut().filter(|release| release.uid == uid) {
            if self.inventory.earlier().is_some() && !std::mem::replace(&mut release.has_rival, true) {
                self.journal.warn(&Notice::ServedByAnother);
            }
            release.at = at;
            self.journal.set_state(State::Released);
            return Ok(());
        }
        let children = delete::on_release(self.candidates());
        let removal = self.with_all_patches(children, Grounds::ParentUnselected);
        self.let_go(removal, None).await?;
        if self.journal.state() == State::Released {
            self.memory.release = Some(Release { uid, at, has_rival: false });
        }
        Ok(())
    }

    pub(super) async fn finalize(&mut self) -> Result<(), Superseded> {
        if self.parent.finalizer() == Finalizer::Absent {
            self.journal.set_state(State::Released);
            return Ok(());
        }
        let (identity, input) = (self.parent.identity(), self.parent.input());
        let (mut cascade, mut values) = (self.parent.cascade().or(self.memory.cascade), None);
        // Once children have begun to go, `finalize.children` could no longer be rendered.
        if identity.rule.finalize.is_some() && self.inventory.teardown.is_none() {
            let left = finalize::time_left(identity.rule, self.parent.json(), input.now);
            let mut is_held;
            (is_held, values) = self.run_finalize(cascade).await?;
            if !is_held && identity.rule.is_ordered() {
                match self.begin_teardown(cascade).await {
                    Ok(told) => cascade = told,
                    // Not knowing how the parent was deleted is no grounds for deleting its children.
                    Err(failure) if left == Some(Duration::ZERO) => {
                        let detail = Detail::Request(failure.into());
                        let cause = Finding { subject: Subject::Parent, reason: detail.reason(), detail };
                        self.journal.warn_once(Notice::FinalizeTimedOut(cause));
                        cascade = Some(Cascade::Orphan);
                    }
                    Err(failure) => {
                        self.journal.add_stop(Subject::Parent, failure.into())?;
                        is_held = true;
                    }
                }
            }
            self.journal.add(Subject::Whole, Detail::Finalizing);
            self.report(values.as_mut()).await?;
            let is_stored = self.inventory.earlier().is_some_and(|it| it.extras.teardown == self.inventory.teardown);
            if is_held || (self.inventory.teardown.is_some() && !is_stored && finalize::has_children(identity.rule)) {
                left.into_iter().filter(|left| !left.is_zero()).for_each(|left| self.journal.requeue_after(left));
                return Ok(());
            }
            self.journal.replace_findings(Vec::new());
        }
        let candidates = self.candidates();
        let removal = match delete::is_orphaning(identity, cascade, &candidates) {
            true => Removal { patches: Vec::new(), ..self.with_all_patches(Vec::new(), Grounds::ParentDeleted) },
            false => {
                let (children, grounds) = delete::on_deletion(identity, candidates);
                self.with_all_patches(children, grounds)
            }
        };
        self.let_go(removal, values.as_mut()).await
    }

    /// Whether `finalize.children` hold the parent, and what the steps gave if they ran.
    async fn run_finalize(&mut self, cascade: Option<Cascade>) -> Result<(bool, Option<Values<'a>>), Superseded> {
        let (rule, mut values) = (self.parent.identity().rule, None);
        self.journal.warn_once(Notice::Deleting);
        let decision = if cascade == Some(Cascade::Foreground) && finalize::has_children(rule) {
            Decision::LetGo(Some(Notice::FinalizeSkipped(Skip::Foreground)))
        } else {
            let values = values.insert(self.steps().await?);
            let circumstances = self.circumstances(values).await;
            finalize::decide(rule, self.journal.findings(), &circumstances)
        };
        let is_held = matches!(decision, Decision::Hold(_));
        match decision {
            Decision::Hold(problems) => self.journal.replace_findings(problems),
            Decision::LetGo(notice) => {
                self.journal.replace_findings(Vec::new());
                notice.into_iter().for_each(|notice| self.journal.warn_once(notice));
            }
        }
        Ok((is_held, values))
    }

    /// Lists the children, since the record and a watch that lags may both lack one that no garbage collector would
    /// take, or may hide an orphan deletion. Gives how the parent is deleted.
    async fn begin_teardown(&mut self, cascade: Option<Cascade>) -> Result<Option<Cascade>, Failure> {
        let (identity, mut found) = (self.parent.identity(), self.world.stamped());
        let targets: HashSet<_> = identity.rule.children().map(|(_, child)| &child.target).collect();
        for target in targets {
            let resource = match self.world.resource(&target.kind).await {
                Err(failure) if failure.kind == FailureKind::KindMissing => continue,
                resource => resource?,
            };
            let listed = match self.world.list_children(target).await {
                Err(failure) if matches!(failure.kind, FailureKind::KindMissing | FailureKind::NotFound) => continue,
                listed => listed?,
            };
            found.extend(listed.into_iter().map(|object| (resource.clone(), object)));
        }
        let candidates = self.inventory.candidates(found);
        if delete::is_orphaning(identity, cascade, &candidates) {
            return Ok(Some(Cascade::Orphan));
        }
        candidates.iter().filter(|it| delete::may_go(identity, it)).for_each(|it| self.inventory.note_found(it));
        // A file that is half written may lack `finalize.children`.
        if self.parent.input().hold_deletes.is_none() {
            self.inventory.teardown =
                Some(Teardown { parent: uid_hash(&identity.uid), since: self.parent.input().now });
        }
        Ok(cascade)
    }

    fn with_all_patches(&self, children: Vec<Candidate>, grounds: Grounds) -> Removal {
        Removal {
            children,
            patches: self.inventory.patches.entries().cloned().collect(),
            held: HashSet::new(),
            grounds,
        }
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

    /// Deletes children and withdraws patches, then takes all that is the engine's off the parent.
    async fn let_go(&mut self, removal: Removal, values: Option<&mut Values<'_>>) -> Result<(), Superseded> {
        let (identity, grounds) = (self.parent.identity(), removal.grounds);
        let would_write = removal.children.iter().any(|it| delete::is_deletable(identity, it))
            || removal.patches.iter().any(|it| prune::is_withdrawn(identity, it, grounds));
        if self.parent.is_paused() && would_write {
            self.journal.add(Subject::Whole, Detail::DeletionPaused);
            return self.report(values).await;
        }
        let mut progress = self.remove(removal).await?;
        if grounds == Grounds::Teardown && !self.journal.findings().is_empty() {
            progress = self.await_teardown().await?;
        }
        if !self.journal.findings().is_empty() {
            return self.report(values).await;
        }
        // A file that is half written may lack the `finalize` that the finalizer is for.
        let hold = self.parent.input().hold_deletes;
        hold.into_iter().for_each(|delay| self.journal.requeue_after(delay));
        if progress == Progress::Postponed || hold.is_some() {
            return Ok(());
        }
        match self.release().await {
            Ok(()) => self.journal.set_state(State::Released),
            Err(stop) => self.journal.add_stop(Subject::Parent, stop)?,
        }
        Ok(())
    }

    /// Reports what an ordered deletion waits for; or, past `finalize.timeout`, deletes all that is left.
    async fn await_teardown(&mut self) -> Result<Progress, Superseded> {
        let (rule, now) = (self.parent.identity().rule, self.parent.input().now);
        let mut findings = self.journal.findings().to_vec();
        findings.iter_mut().filter(|it| it.reason == Reason::Progressing).for_each(|it| it.reason = Reason::Finalizing);
        let left = self.inventory.teardown.as_ref().and_then(|it| finalize::time_left_since(rule, it.since, now));
        if left != Some(Duration::ZERO) {
            left.into_iter().for_each(|left| self.journal.requeue_after(left));
            self.journal.replace_findings(findings);
            return Ok(Progress::Postponed);
        }
        self.journal.replace_findings(Vec::new());
        let children = self.candidates();
        let progress = self.remove(self.with_all_patches(children, Grounds::ParentDeleted)).await?;
        // What has no owner reference would be left for ever, so a failure that may pass still holds the parent.
        let mut failures = self.journal.findings().to_vec();
        failures.retain(|it| it.reason == Reason::RequestFailed);
        if failures.is_empty() {
            findings.into_iter().take(1).for_each(|cause| self.journal.warn(&Notice::FinalizeTimedOut(cause)));
        }
        self.journal.replace_findings(failures);
        Ok(progress)
    }

    async fn release(&mut self) -> Result<(), Stop> {
        if self.parent.is_deleting() {
            return self.parent.set_finalizer(self.world, Finalizer::Absent).await;
        }
        let earlier = self.inventory.earlier().map(|stored| stored.record.clone());
        self.reporter().clear(earlier).await
    }
}
