//! One parent's part in a rollout: waiting for its turn, and holding the others up until it is Ready.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::child::live_hash;
use super::pass::{Pass, Stop};
use super::record::{Progress, Record};
use super::{Operator, Problem, Reason, State, World};
use crate::kinds;
use crate::object::digest::{Digest, hex};
use crate::object::stamp::SHARD_LABEL;
use crate::rule::Reach;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Turn {
    /// It has the rule's revision, or needs no turn.
    #[default]
    Done,
    /// It has an older revision.
    Waiting,
    /// It was admitted at this time, and has not been Ready since.
    Moving(Timestamp),
}

/// Where a parent stands, by its stored record.
pub fn turn(operator: &Operator, parent: &Value) -> Turn {
    turn_by(operator, Record::of(&operator.rule, parent).and_then(Result::ok).as_ref())
}

fn turn_by(operator: &Operator, record: Option<&Record>) -> Turn {
    match record.filter(|_| operator.rule.rollout.is_some()).map(|record| &record.rollout) {
        None => Turn::Done,
        Some(Some(progress)) if progress.revision == operator.revision => {
            progress.admitted.map_or(Turn::Done, Turn::Moving)
        }
        Some(_) => Turn::Waiting,
    }
}

impl<W: World> Pass<'_, W> {
    /// Whether the parent must be left as it is. New, edited, drifted and unready parents have nothing to lose by moving.
    pub async fn awaits_turn(&mut self) -> bool {
        self.outcome.turn = turn_by(self.input.operator, self.earlier.as_ref());
        if self.outcome.turn != Turn::Waiting || self.parent.is_paused() || !self.is_undisturbed().await {
            return false;
        }
        self.admitted = !self.outcome.retry && self.world.admit();
        if !self.admitted {
            self.outcome.state = State::Ready;
            self.remember_if_unsaved();
        }
        !self.admitted
    }

    fn remember_if_unsaved(&mut self) {
        if Record::of(self.rule, &self.parent.json).and_then(Result::ok) != self.earlier {
            self.remember();
        }
    }

    async fn is_undisturbed(&mut self) -> bool {
        let as_left = match self.earlier.as_ref().and_then(|record| record.rollout.as_ref()) {
            Some(progress) => progress.ready && progress.parent == self.parent_hash(),
            // The rule had no `rollout` then, so only the status can tell.
            None => {
                self.rule.crd.is_none()
                    || (self.status()["observedGeneration"] == self.parent.json["metadata"]["generation"]
                        && kinds::condition(&self.parent.json, "Ready").is_some_and(|ready| ready["status"] == "True"))
            }
        };
        for entry in self.entries.values().filter(|entry| as_left && entry.finished.is_none()) {
            // The rule that made the child is gone. What the new one says of it must not pass for a disturbance.
            let reaches = |reach: &Reach| !matches!(reach, Reach::Namespace(named) if *named != entry.namespace);
            let of_kind =
                || self.rule.children().filter(|(_, it)| it.target.kind == entry.kind() && reaches(&it.target.reach));
            let same = of_kind().find(|(step, _)| step.id == entry.id);
            let Some((_, child)) = same.or(of_kind().next()) else { continue };
            let is_workload = same.is_some() && child.ready.is_none() && child.target.kind.group() == "apps";
            match self.world.child(&child.target, &entry.name()).await {
                Ok(None) => return false,
                Ok(Some(live)) if !entry.live.is_empty() && entry.live != live_hash(&live.meta().uid, &live) => {
                    return false;
                }
                Ok(Some(live)) if is_workload && !live.health.is_ready() => return false,
                Ok(Some(_)) => {}
                // Not knowing is no reason to move.
                Err(_) => self.outcome.retry = true,
            }
        }
        as_left
    }

    /// Changes when someone edits what a template would render from. Annotations are left out, since other
    /// programs write them freely.
    fn parent_hash(&self) -> String {
        let (resource, json) = (self.input.resource, &self.parent.json);
        // A custom resource also reads differently when its CRD gains a default, which is no edit.
        let counts_edits = resource.has_status && kinds::builtin(&resource.kind).is_none();
        let mut parent =
            if counts_edits { json!({"generation": json["metadata"]["generation"]}) } else { json.clone() };
        let mut labels = json["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.remove(SHARD_LABEL);
        parent["metadata"] = json!({"uid": self.parent.uid(), "labels": labels});
        parent["status"] = Value::Null;
        hex(Digest::of_json(&parent))
    }

    /// Stores the admission before the first child is written, so that a restart still counts this parent.
    pub async fn note_admission(&mut self) -> Result<(), Stop> {
        if self.admitted {
            let mut record = self.record();
            let (revision, parent) = (self.input.operator.revision.clone(), self.parent_hash());
            record.rollout =
                Some(Progress { revision, parent, ready: false, admitted: Some(self.input.now), halted: false });
            self.store_record(&record).await?;
            (self.earlier, self.admitted, self.outcome.turn) = (Some(record), false, Turn::Moving(self.input.now));
        }
        Ok(())
    }

    /// The parent's progress after this pass. Past the timeout, that is a problem of its own.
    pub fn progress(&mut self) -> Option<Progress> {
        let timeout = self.rule.rollout.as_ref()?.timeout;
        let earlier = self.earlier.as_ref().and_then(|record| record.rollout.clone());
        if self.parent.is_paused() || self.parent.is_deleting() {
            // It takes no change, so it neither has the revision nor holds anyone up.
            self.outcome.turn = Turn::Done;
            return earlier.map(|progress| Progress { admitted: None, halted: false, ..progress });
        }
        let ready = self.outcome.problems.is_empty();
        let admitted = match self.outcome.turn {
            _ if ready => None,
            Turn::Moving(since) => Some(since),
            _ => self.admitted.then_some(self.input.now),
        };
        let waited = admitted.map(|since| Duration::try_from(self.input.now.duration_since(since)).unwrap_or_default());
        let halted = waited.is_some_and(|waited| waited >= timeout);
        if halted {
            let message = format!(
                "the rollout is halted: this parent is not Ready {}s after the rule's change",
                timeout.as_secs()
            );
            self.outcome.problems.push(Problem::new(Reason::RolloutHalted, message));
        } else if let Some(waited) = waited {
            self.again_in(timeout - waited);
        }
        self.outcome.turn = admitted.map_or(Turn::Done, Turn::Moving);
        Some(Progress {
            revision: self.input.operator.revision.clone(),
            parent: self.parent_hash(),
            ready,
            admitted,
            halted,
        })
    }
}
