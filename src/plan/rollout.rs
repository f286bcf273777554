//! One parent's part in a rollout: waiting for its turn, and holding the others up until it is Ready.

use std::time::Duration;

use serde_json::{Value, json};

use super::desired::live_hash;
use super::inventory::Inventory;
use super::journal::Journal;
use super::parent::Parent;
use super::problem::{Detail, Subject};
use super::record::{Progress, Record};
use super::{Operator, Turn, World};
use crate::kinds;
use crate::object::Failure;
use crate::object::digest::{Digest, hex};
use crate::object::stamp::SHARD_LABEL;
use crate::rule::Reach;

/// Where a parent stands, by its stored record.
pub fn turn(operator: &Operator, parent: &Value) -> Turn {
    turn_by(operator, Record::of(&operator.rule, parent).and_then(Result::ok).as_ref())
}

pub(super) fn turn_by(operator: &Operator, record: Option<&Record>) -> Turn {
    match record.filter(|_| operator.rule.rollout.is_some()).map(|record| &record.rollout) {
        None => Turn::Done,
        Some(Some(progress)) if progress.revision == operator.revision => {
            progress.admitted.map_or(Turn::Done, Turn::Moving)
        }
        Some(_) => Turn::Waiting,
    }
}

/// Whether the parent is Ready and as it was left. New, edited, drifted and unready parents have nothing to lose by
/// taking a change at once. The error is of a child that could not be read, where no other is disturbed.
pub(super) async fn is_undisturbed(
    parent: &Parent<'_>,
    inventory: &Inventory,
    world: &mut impl World,
) -> Result<bool, Failure> {
    let (rule, json) = (parent.identity().rule, parent.json());
    let is_as_left = match inventory.earlier().and_then(|stored| stored.record.rollout.as_ref()) {
        Some(progress) => progress.ready && progress.parent == parent_hash(parent),
        // The rule had no `rollout` then, so only the status and the listed problems can tell.
        None => {
            let problems = inventory.earlier().and_then(|stored| stored.extras.problems.as_ref());
            (rule.crd.is_none() && problems.is_none())
                || (json["status"]["observedGeneration"] == json["metadata"]["generation"]
                    && kinds::condition(json, "Ready").is_some_and(|ready| ready["status"] == "True"))
        }
    };
    let mut result = Ok(is_as_left);
    for entry in inventory.entries().filter(|entry| is_as_left && entry.finished.is_none()) {
        // The rule that made the child is gone. What the new one says of it must not pass for a disturbance.
        let reaches = |reach: &Reach| !matches!(reach, Reach::Namespace(named) if *named != entry.namespace);
        let of_kind = || rule.children().filter(|(_, it)| it.target.kind == entry.kind() && reaches(&it.target.reach));
        let same = of_kind().find(|(step, _)| step.id == entry.id);
        let Some((_, child)) = same.or(of_kind().next()) else { continue };
        let is_workload = same.is_some() && !rule.judges(child) && child.target.kind.group() == "apps";
        match world.child(&child.target, &entry.name()).await {
            Ok(None) => return Ok(false),
            Ok(Some(live)) if !entry.live.is_empty() && entry.live != live_hash(&live.meta().uid, &live) => {
                return Ok(false);
            }
            Ok(Some(live)) if is_workload && !live.health.is_ready() => return Ok(false),
            Ok(Some(_)) => {}
            Err(failure) => result = Err(failure),
        }
    }
    result
}

/// Changes when someone edits what a template would render from. Annotations are left out, since other programs write
/// them freely.
fn parent_hash(parent: &Parent) -> String {
    let (identity, json) = (parent.identity(), parent.json());
    // A custom resource also reads differently when its CRD gains a default, which is no edit.
    let counts_edits = identity.resource.has_status && kinds::builtin(&identity.resource.kind).is_none();
    let mut edited = if counts_edits { json!({"generation": json["metadata"]["generation"]}) } else { json.clone() };
    let mut labels = json["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove(SHARD_LABEL);
    edited["metadata"] = json!({"uid": identity.uid, "labels": labels});
    edited["status"] = Value::Null;
    hex(Digest::of_json(&edited))
}

/// The progress of a parent that is admitted now.
pub(super) fn admitted(parent: &Parent) -> Progress {
    let (revision, now) = (parent.input().operator.revision.clone(), parent.input().now);
    Progress { revision, parent: parent_hash(parent), ready: false, admitted: Some(now), halted: false }
}

/// The parent's progress at the end of a reconcile. Past the timeout, that is a problem of its own.
pub(super) fn progress(
    parent: &Parent,
    earlier: Option<Progress>,
    turn: Turn,
    journal: &mut Journal,
) -> Option<Progress> {
    let timeout = parent.identity().rule.rollout.as_ref()?.timeout;
    if parent.is_paused() || parent.is_deleting() {
        // It takes no change, so it neither has the revision nor holds anyone up.
        return earlier.map(|progress| Progress { admitted: None, halted: false, ..progress });
    }
    let ready = journal.findings().is_empty();
    let since = match turn {
        Turn::Moving(since) if !ready => Some(since),
        _ => None,
    };
    let waited = since.map(|since| Duration::try_from(parent.input().now.duration_since(since)).unwrap_or_default());
    let halted = waited.is_some_and(|waited| waited >= timeout);
    if halted {
        journal.add(Subject::Whole, Detail::RolloutHalted(timeout));
    } else if let Some(waited) = waited {
        journal.requeue_after(timeout - waited);
    }
    Some(Progress { ready, admitted: since, halted, ..admitted(parent) })
}
