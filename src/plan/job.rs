//! Children that run to an end: a Job that has finished is not run again, nor taken for one that is still to run.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::desired::{Desired, Phase};
use super::ownership::Identity;
use super::record::{Entry, Finished};
use super::stored::{Notes, Run};
use crate::kinds::Health;
use crate::object::digest::{Digest, hex};
use crate::object::{Meta, Name, Object};
use crate::rule::Update;

/// The least time in which a pod is scheduled, starts, ends and is reported.
const SHORTEST_RUN: Duration = Duration::from_secs(3);

/// What templates read of a Job that was cleaned up, so that an `if` on how it ended still holds.
pub(super) fn stand_in(name: &Name, finished: &Finished) -> Arc<Object> {
    let (count, condition) = if finished.failed { ("failed", "Failed") } else { ("succeeded", "Complete") };
    Object::new(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name.name(), "namespace": name.namespace()},
        "status": {count: 1, "conditions": [{"type": condition, "status": "True"}]},
    }))
}

pub(super) fn runs_once(desired: &Desired) -> bool {
    desired.policy.update == Update::Once && desired.kind().is("batch", "Job")
}

fn time_to_live(job: &Value) -> Option<Duration> {
    job["spec"]["ttlSecondsAfterFinished"].as_u64().map(Duration::from_secs)
}

/// Whether it is a `once` Job that can run and be cleaned up while no engine looks.
pub(super) fn may_vanish(desired: &Desired) -> bool {
    runs_once(desired) && time_to_live(&desired.manifest).is_some()
}

/// Whether a Job that may have been created at `start` has had the time to run and be cleaned up.
pub(super) fn could_be_gone(desired: &Desired, start: Timestamp, now: Timestamp) -> bool {
    let waited = Duration::try_from(now.duration_since(start)).unwrap_or_default();
    time_to_live(&desired.manifest).is_some_and(|ttl| waited >= ttl + SHORTEST_RUN)
}

/// What lets this one run of a Job be repeated, and no later one.
pub(super) fn token(desired: &Desired, parent: &Identity, notes: Option<&Notes>) -> String {
    let object = notes.map_or("", |notes| &notes.object);
    format!("{:08x}", Digest::of(&[&parent.uid, &desired.key.digest(), object]) >> 32)
}

/// Whether a `once` Job that the record has, and that is gone, is known not to have finished.
pub(super) fn is_known_unfinished(
    desired: &Desired,
    parent: &Identity,
    notes: Option<&Notes>,
    departed: &[Arc<Object>],
) -> bool {
    match notes.and_then(|notes| notes.run.as_ref()) {
        Some(Run::Failed) => true,
        Some(Run::Claimed(hash)) => *hash != job_hash(desired, parent),
        None => departed.iter().any(|job| job.name == desired.name),
    }
}

fn job_hash(desired: &Desired, parent: &Identity) -> String {
    hex(Digest::of(&[&parent.uid, &hex(desired.content)]))
}

/// How a live Job has ended, if it need not run again once it is gone.
pub(super) fn finished(desired: &Desired, parent: &Identity, job: &Object) -> Option<Finished> {
    let failed = match &job.health {
        _ if !desired.kind().is("batch", "Job") => return None,
        Health::Ready => false,
        // Without a time to live, only a person deletes a failed Job, and they mean it to run again.
        Health::Failed(_) if time_to_live(&desired.manifest).or(time_to_live(&job.to_json())).is_some() => true,
        _ => return None,
    };
    Some(Finished { job: job_hash(desired, parent), failed })
}

/// How a Job that is gone had ended, if it need not run again. `departed` has Jobs as they were when deleted.
pub(super) fn finished_earlier(
    desired: &Desired,
    parent: &Identity,
    entry: &Entry,
    departed: &[Arc<Object>],
) -> Option<Finished> {
    let is_once = desired.policy.update == Update::Once;
    let last_seen = || {
        departed.iter().filter(|job| job.name == desired.name).find_map(|job| {
            let mut last = job.to_json();
            last["metadata"].as_object_mut()?.remove("deletionTimestamp");
            let is_same = is_once || entry.applied == desired.applied_hash(&job.meta().uid);
            finished(desired, parent, &Object::new(last)).filter(|_| is_same)
        })
    };
    entry.finished.clone().filter(|finished| is_once || finished.job == job_hash(desired, parent)).or_else(last_seen)
}

/// Whether this is the last backup of an earlier parent with the same name, which must not pass for ours.
pub(super) fn ran_for_earlier_parent(desired: &Desired, parent: &Identity, live: &Object, meta: &Meta) -> bool {
    let runs = desired.kind().is("batch", "Job") || desired.kind().is("", "Pod");
    let is_older = || {
        let created = live.to_json()["metadata"]["creationTimestamp"].take();
        created.as_str().is_some_and(|created| Some(created) <= parent.created.as_deref())
    };
    desired.policy.phase == Phase::Finalize && runs && !parent.controls(meta) && is_older()
}
