//! Letting a parent go: when it is deleted, and when it stops matching the rule's selector.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::pass::{Pass, Superseded};
use super::prune::Candidate;
use super::record::Key;
use super::{Problem, Reason, State, World};
use crate::kinds::Kind;
use crate::object::{FailureKind, Request, Verb};

/// A way of deleting other than the usual one, in the background.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cascade {
    Orphan,
    Foreground,
}

impl Cascade {
    /// What the garbage collector's finalizer stands for.
    pub fn of(finalizer: &str) -> Option<Cascade> {
        match finalizer {
            "orphan" => Some(Cascade::Orphan),
            "foregroundDeletion" => Some(Cascade::Foreground),
            _ => None,
        }
    }
}

impl<W: World> Pass<'_, W> {
    fn cascade(&self) -> Option<Cascade> {
        self.parent.finalizers().find_map(Cascade::of).or(self.memory.cascade)
    }

    pub async fn finalize(&mut self) -> Result<(), Superseded> {
        if !self.is_held() {
            self.outcome.state = State::Released;
            return Ok(());
        }
        if self.rule.finalize.is_some() {
            self.warn(
                "Deleting",
                format!("{} {} is being deleted", self.rule.watch.kind.name, self.parent.name().name()),
            );
            let done = self.run_finalize().await?;
            self.outcome.problems.push(Problem::new(Reason::Finalizing, "the parent is being deleted"));
            self.report().await?;
            if !done {
                return Ok(());
            }
            self.outcome.problems.clear();
        }
        // The garbage collector takes the children that have an owner reference.
        let mut candidates = self.candidates();
        let is_orphaned = |it: &Candidate| {
            it.seen.as_ref().is_some_and(|object| {
                let meta = object.meta();
                self.can_own(&it.name) && self.is_deletable(&it.kind, object, &meta) && meta.controller().is_none()
            })
        };
        let orphaning = self.cascade() == Some(Cascade::Orphan) || candidates.values().any(is_orphaned);
        candidates.retain(|_, it| !orphaning && !self.can_own(&it.name));
        self.let_go(candidates).await
    }

    /// Whether the parent may go.
    async fn run_finalize(&mut self) -> Result<bool, Superseded> {
        let last: Vec<String> =
            self.rule.children().filter(|(_, it)| it.finalizing).map(|(step, _)| step.label() + ":").collect();
        if self.cascade() == Some(Cascade::Foreground) && !last.is_empty() {
            self.warn(
                "FinalizeSkipped",
                "finalize cannot run under foreground deletion, which takes the children first",
            );
            return Ok(true);
        }
        self.walk().await?;
        // Ordinary children are only read now, and what is wrong with them no longer matters.
        let mut problems = std::mem::take(&mut self.outcome.problems);
        let is_last = |problem: &Problem| last.iter().any(|label| problem.message.starts_with(label));
        let unfinished = problems.iter().any(is_last);
        let is_waiting = problems.iter().filter(|it| is_last(it)).all(|problem| problem.reason == Reason::Waiting);
        let is_blocked = problems.iter().any(|problem| is_last(problem) && problem.reason != Reason::Progressing);
        let is_unsure = problems.iter().any(|problem| problem.reason == Reason::RequestFailed);
        problems.retain(|problem| is_last(problem) || (is_waiting && problem.reason.is_failure()));
        let cause = problems.first().map(|problem| problem.message.clone()).unwrap_or_default();
        let left = self.time_left();
        if !unfinished {
            return Ok(true);
        } else if self.namespace_terminating || (is_blocked && self.probe_namespace().await) {
            self.warn("FinalizeSkipped", "finalize cannot run in a namespace that is being deleted");
        } else if is_waiting && !is_unsure && self.children_are_gone() {
            self.warn(
                "FinalizeSkipped",
                format!("finalize cannot run, since the children that it needs are gone ({cause})"),
            );
        } else if left.is_some_and(|left| left.is_zero()) {
            self.warn("FinalizeTimedOut", format!("finalize.timeout has passed, so the parent is let go ({cause})"));
        } else {
            left.into_iter().for_each(|left| self.again_in(left));
            let reason = |it: Reason| match it {
                Reason::Progressing | Reason::Waiting => Reason::Finalizing,
                stalled if stalled.is_stalled() => Reason::FinalizeFailed,
                other => other,
            };
            self.outcome.problems =
                problems.into_iter().map(|it| Problem::new(reason(it.reason), it.message)).collect();
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether the parent's namespace is being deleted. Only a refused create tells, and a blocked child makes none.
    async fn probe_namespace(&mut self) -> bool {
        let name = self.parent.name().clone();
        if name.namespace().is_empty() {
            return false;
        }
        self.again_in(Duration::from_secs(30));
        let Ok(resource) = &self.world.resource(&Kind::new("v1", "Event")).await else { return false };
        let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "probe"}});
        let reply = self.world.send(Request { resource, name: &name, verb: Verb::DryRunCreate(&event) }).await;
        reply.is_err_and(|failure| failure.kind == FailureKind::NamespaceTerminating)
    }

    fn time_left(&self) -> Option<Duration> {
        let timeout = self.rule.finalize.as_ref()?.timeout?;
        let deleted: Timestamp = self.parent.json["metadata"]["deletionTimestamp"].as_str()?.parse().ok()?;
        Some(timeout.saturating_sub(self.input.now.duration_since(deleted).try_into().unwrap_or_default()))
    }

    /// As after a foreground deletion that ended before we saw it, or in a namespace that is being emptied.
    fn children_are_gone(&mut self) -> bool {
        let waits_on_ordinary = self.rule.children().filter(|(_, child)| child.finalizing).any(|(step, _)| {
            let mut needed = step.inputs.steps.iter().chain(&step.inputs.after);
            needed.any(|&index| self.settled[index].missing.as_ref().is_some_and(|what| what.starts_with("children.")))
        });
        let candidates = self.candidates();
        let is_left = |it: &Candidate| it.seen.as_ref().is_some_and(|object| self.is_owned(&object.meta()));
        waits_on_ordinary && !candidates.values().any(is_left)
    }

    pub async fn release(&mut self) -> Result<(), Superseded> {
        let candidates = self.candidates();
        self.let_go(candidates).await
    }

    /// Deletes these children, then takes all that is the engine's off the parent.
    async fn let_go(&mut self, candidates: BTreeMap<Key, Candidate>) -> Result<(), Superseded> {
        if self.parent.is_paused() && candidates.values().any(|it| self.may_delete(it)) {
            self.outcome
                .problems
                .push(Problem::new(Reason::Paused, "children must be deleted, and the parent is paused"));
            return self.report().await;
        }
        let all_gone = self.delete_all(candidates).await?;
        if !self.outcome.problems.is_empty() {
            return self.report().await;
        }
        if !all_gone {
            return Ok(());
        }
        let cleared =
            if self.parent.is_deleting() { self.write_metadata(false, None).await } else { self.clear().await };
        match cleared {
            Ok(()) => self.outcome.state = State::Released,
            Err(stop) => self.note(None, stop)?,
        }
        Ok(())
    }
}
