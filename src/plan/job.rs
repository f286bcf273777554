//! Children that run to an end: a Job that has finished is not run again, nor taken for one that is still to run.

use std::sync::Arc;

use serde_json::json;

use super::World;
use super::child::applied_hash;
use super::manifest::Wanted;
use super::pass::Pass;
use super::record::{Entry, Finished};
use crate::kinds::Health;
use crate::object::digest::{Digest, hex};
use crate::object::{Meta, Name, Object};
use crate::rule::Update;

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

impl<W: World> Pass<'_, W> {
    fn job_hash(&self, wanted: &Wanted) -> String {
        hex(Digest::of(&[self.parent.uid(), &hex(wanted.content)]))
    }

    pub fn finished(&self, wanted: &Wanted, job: &Object) -> Option<Finished> {
        let failed = match &job.health {
            _ if !wanted.resource.kind.is("batch", "Job") => return None,
            Health::Ready => false,
            // Without a time to live, only a person deletes a failed Job, and they mean it to run again.
            Health::Failed(_) if !wanted.manifest["spec"]["ttlSecondsAfterFinished"].is_null() => true,
            _ => return None,
        };
        Some(Finished { job: self.job_hash(wanted), failed })
    }

    /// How a Job that is gone had ended, if it need not run again.
    pub fn finished_earlier(&self, wanted: &Wanted, entry: &Entry) -> Option<Finished> {
        let is_once = wanted.child.update == Update::Once;
        let departed = self.memory.departed.iter().filter(|job| job.name == wanted.name).find_map(|job| {
            let mut last = job.to_json();
            last["metadata"].as_object_mut()?.remove("deletionTimestamp");
            let is_same = is_once || entry.applied == applied_hash(&job.meta().uid, wanted);
            self.finished(wanted, &Object::new(last)).filter(|_| is_same)
        });
        entry.finished.clone().filter(|finished| is_once || finished.job == self.job_hash(wanted)).or(departed)
    }

    /// Whether this is the last backup of an earlier parent with the same name, which must not pass for ours.
    pub fn ran_for_another(&self, wanted: &Wanted, live: &Object, meta: &Meta) -> bool {
        let kind = &wanted.resource.kind;
        let is_older = || {
            let parent = self.parent.json["metadata"]["creationTimestamp"].as_str();
            live.to_json()["metadata"]["creationTimestamp"].as_str().is_some_and(|created| Some(created) <= parent)
        };
        wanted.child.finalizing && (kind.is("batch", "Job") || kind.is("", "Pod")) && !self.is_owned(meta) && is_older()
    }
}
