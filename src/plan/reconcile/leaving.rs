//! The reconcile of a parent that is deleted, or that has left the rule's selector.

use std::collections::HashSet;
use std::time::Duration;

use super::Reconcile;
use crate::object::stamp::CASCADE_ANNOTATION;
use crate::object::{Failure, FailureKind};
use crate::plan::delete::{self, Grounds};
use crate::plan::desired::uid_hash;
use crate::plan::expand::{Values, recorded_resource};
use crate::plan::finalize::{self, Circumstances, Decision};
use crate::plan::inventory::Candidate;
use crate::plan::journal::{Notice, Skip};
use crate::plan::memory::Release;
use crate::plan::parent::Finalizer;
use crate::plan::problem::{Detail, Finding, Stop, Subject, Superseded};
use crate::plan::propagation::{self, Evidence, Fate};
use crate::plan::prune::{self, Progress, Removal};
use crate::plan::record::Key;
use crate::plan::stored::{Propagation, SeenDeletion, Teardown};
use crate::plan::world::fetch;
use crate::plan::{Reason, State, World};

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
        let (mut seen, mut values) = (self.seen_propagation(), None);
        let is_ordered = identity.rule.is_ordered() || self.has_ordered_child();
        if is_ordered {
            // `finalize.children` may outlast this engine, and the witnesses too.
            let parent = uid_hash(&identity.uid);
            self.inventory.deletion = seen.map(|propagation| SeenDeletion { parent, propagation });
        }
        // Once children have begun to go, `finalize.children` could no longer be rendered.
        if (identity.rule.finalize.is_some() || is_ordered) && self.inventory.teardown.is_none() {
            let left = finalize::time_left(identity.rule, self.parent.json(), input.now);
            let mut is_held;
            (is_held, values) = self.run_finalize(seen).await?;
            if !is_held && is_ordered {
                let obstacle = match self.begin_teardown(seen).await {
                    Ok(Fate::Deleted) => None,
                    Ok(Fate::Orphaned) => {
                        seen = Some(Propagation::Orphan);
                        None
                    }
                    Ok(Fate::InDoubt) => Some((Subject::Whole, Detail::PropagationUnknown)),
                    Err(failure) => Some((Subject::Parent, Detail::Request(failure.into()))),
                };
                match obstacle {
                    // Not knowing how the parent was deleted is no grounds for deleting its children.
                    Some((subject, detail)) if left == Some(Duration::ZERO) => {
                        let cause = Finding { subject, reason: detail.reason(), detail };
                        self.journal.warn_once(Notice::FinalizeTimedOut(cause));
                        seen = Some(Propagation::Orphan);
                    }
                    Some((subject, detail)) => {
                        self.journal.add(subject, detail);
                        is_held = true;
                    }
                    None => {}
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
        } else if self.inventory.teardown.is_none() && identity.rule.patches().any(|(_, it)| it.has_templated_delete())
        {
            // The edit that retains a patch may have come just before the deletion.
            self.steps().await?;
            self.journal.replace_findings(Vec::new());
        }
        let candidates = self.candidates();
        let removal = match delete::is_orphaning(identity, seen, &candidates) {
            true => Removal { patches: Vec::new(), ..self.with_all_patches(Vec::new(), Grounds::ParentDeleted) },
            false => {
                let (children, grounds) = delete::on_deletion(identity, candidates);
                self.with_all_patches(children, grounds)
            }
        };
        self.let_go(removal, values.as_mut()).await
    }

    /// How the parent is deleted, if this engine or an earlier one saw that, or a child shows an orphan deletion.
    fn seen_propagation(&mut self) -> Option<Propagation> {
        let identity = self.parent.identity();
        let stored = self.inventory.deletion.as_ref().map(|it| it.propagation);
        // Fixtures have no garbage collector, and so no other way of deleting.
        let assumed = identity.owns_everything.then_some(Propagation::Background);
        let cascade = self.parent.cascade().or(self.memory.cascade).map(Propagation::from);
        let seen = cascade.or(self.memory.propagation).or(stored).or(assumed);
        let is_orphaning =
            stored == Some(Propagation::Orphan) || delete::is_orphaning(identity, seen, &self.candidates());
        if is_orphaning { Some(Propagation::Orphan) } else { seen }
    }

    /// Whether `finalize.children` hold the parent, and what the steps gave if they ran.
    async fn run_finalize(&mut self, seen: Option<Propagation>) -> Result<(bool, Option<Values<'a>>), Superseded> {
        let (rule, mut values) = (self.parent.identity().rule, None);
        self.journal.warn_once(Notice::Deleting);
        let decision = if seen == Some(Propagation::Foreground) && finalize::has_children(rule) {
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

    /// Decides what becomes of the children, and records that their deletion has begun if it has.
    async fn begin_teardown(&mut self, seen: Option<Propagation>) -> Result<Fate, Failure> {
        let (identity, input) = (self.parent.identity(), self.parent.input());
        let children = &self.live_candidates().await?;
        let witness = self.inventory.earlier().and_then(|it| it.extras.witness.as_deref());
        let answer = self.parent.json()["metadata"]["annotations"][CASCADE_ANNOTATION].as_str();
        let fate = propagation::decide(identity, Evidence { seen, children, witness, answer });
        if fate == Fate::Deleted {
            children.iter().filter(|it| delete::may_go(identity, it)).for_each(|it| self.inventory.note_found(it));
            // A file that is half written may lack `finalize.children`.
            if input.hold_deletes.is_none() {
                self.inventory.teardown = Some(Teardown { parent: uid_hash(&identity.uid), since: input.now });
            }
        }
        Ok(fate)
    }

    /// Lists the children, since the record and a watch that lags may both lack one that no garbage collector would
    /// take, or may hide an orphan deletion. One that is not `seen` is gone.
    pub(super) async fn live_candidates(&mut self) -> Result<Vec<Candidate>, Failure> {
        let (identity, mut found) = (self.parent.identity(), Vec::new());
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
        // A list has other parents' children too, where their names give the same label.
        found.retain(|(_, object)| object.meta().stamp().is_some_and(|stamp| identity.is_our_stamp(&stamp)));
        let listed: HashSet<_> =
            found.iter().map(|(resource, object)| Key::new(&resource.kind, &object.name)).collect();
        // It lacks those that have lost their labels, and those of a kind that has left the rule.
        for Candidate { kind, name, .. } in self.candidates().iter().filter(|it| !listed.contains(&it.key)) {
            if let Some(resource) = recorded_resource(self.world, kind, name).await? {
                found.extend(fetch(self.world, &resource, name).await?.map(|it| (resource, it.object)));
            }
        }
        Ok(self.inventory.candidates(found))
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
