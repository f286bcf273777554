//! Running a revision's hooks for one event, one at a time, each once.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::job::Job;
use super::objects::Releases;
use crate::chart::{DeletePolicy, Event};
use crate::kinds::{Health, Kind};
use crate::object::digest::{Digest, hex};
use crate::object::stamp::HOOK_ANNOTATION;
use crate::object::{Name, Object, json, moment};
use crate::plan::World;
use crate::plan::child::Observed;
use crate::plan::delete::{Deleter, Grounds};
use crate::plan::desired::{Desired, Disposal, Phase};
use crate::plan::inventory::Candidate;
use crate::plan::problem::{Detail, Stop, Subject, Superseded};
use crate::plan::rendered::{PlacedHook, Rendered};
use crate::plan::revision::Revision;
use crate::rule::Update;

/// As long as Helm waits for a hook.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_secs(30);

/// What stands where a hook's object is to be made.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Predecessor {
    Replace,
    /// It stays as it is, and stands for the hook.
    Keep,
    InTheWay,
}

fn runs(kind: &Kind) -> bool {
    kind.is("batch", "Job") || kind.is("", "Pod")
}

fn predecessor(kind: &Kind, old: &Object, policies: &[DeletePolicy], is_retained: bool) -> Predecessor {
    let is_due = |policy: &DeletePolicy| match (policy, outcome(kind, old)) {
        (DeletePolicy::BeforeCreation, _) => true,
        // Its deletion was cut short.
        (DeletePolicy::Succeeded, Health::Ready) | (DeletePolicy::Failed, Health::Failed(_)) => true,
        _ => false,
    };
    match policies.iter().any(is_due) && !is_retained {
        true => Predecessor::Replace,
        false if runs(kind) => Predecessor::InTheWay,
        false => Predecessor::Keep,
    }
}

/// As Helm sees it: only a Job or a Pod is waited for, until it ends.
fn outcome(kind: &Kind, object: &Object) -> Health {
    match object.to_json()["status"]["phase"].as_str() {
        _ if kind.is("batch", "Job") => object.health.clone(),
        _ if !runs(kind) => Health::Ready,
        Some("Succeeded") => Health::Ready,
        Some("Failed") => Health::Failed("its phase is Failed".into()),
        _ => Health::Progressing("".into()),
    }
}

/// Whether a hook may be at work, perhaps on a database. One that has not got ready by now is taken to be stuck.
fn is_at_work(kind: &Kind, hook: &Object, now: Timestamp) -> bool {
    let json = hook.to_json();
    let created = json["metadata"]["creationTimestamp"].as_str().and_then(moment::parse);
    let is_running = json["status"]["ready"].as_i64() > Some(0) || json["status"]["phase"] == "Running";
    let is_young = created.is_some_and(|created| now < created + START_TIMEOUT);
    matches!(outcome(kind, hook), Health::Progressing(_)) && !hook.meta().is_deleting() && (is_running || is_young)
}

/// Tells one run of a hook from the others that the record may have. Only upgrades come more than once.
fn hook_id(event: Event, revision: &Revision, kind: &Kind, name: &Name) -> String {
    let number = if matches!(event, Event::PreUpgrade | Event::PostUpgrade) { revision.number } else { 0 };
    hex(Digest::of(&[&format!("{event:?} {number}"), &kind.name, &name.to_string()]))
}

/// One event of one revision.
pub(super) struct Round<'r, 'a> {
    pub job: &'r Job<'a>,
    pub rendered: &'r Rendered,
    /// The index of the revision in the inventory.
    pub revision: usize,
    pub event: Event,
}

impl Round<'_, '_> {
    pub fn hooks(&self) -> impl Iterator<Item = &PlacedHook> {
        self.rendered.hooks.iter().filter(|hook| hook.events.contains(&self.event))
    }
}

impl<W: World> Releases<'_, '_, W> {
    fn revision(&mut self, round: &Round) -> &mut Revision {
        &mut self.inventory.revisions[round.revision]
    }

    /// Before a new revision: waits for the hook that the last one has started, and notes if it got through.
    pub(super) fn await_last_hook(&mut self, job: &Job, revision: usize) -> Result<(), Stop> {
        let (candidates, now) = (self.inventory.candidates(self.world.stamped()), self.parent.input().now);
        let (is_preview, last) = (self.is_preview(), &mut self.inventory.revisions[revision]);
        let is_running = |it: &&Candidate| {
            use Event::{PostDelete, PostInstall, PostUpgrade, PreDelete, PreInstall, PreUpgrade};
            let mut events = [PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreDelete, PostDelete].into_iter();
            it.id == job.id && events.any(|event| last.running == Some(hook_id(event, last, &it.kind, &it.name)))
        };
        let Some(Candidate { kind, name, seen: Some(live), .. }) = candidates.iter().find(is_running) else {
            return Ok(());
        };
        if is_at_work(kind, live, now) && !is_preview {
            self.journal.requeue_after(POLL);
            return Err(Detail::EarlierHook(kind.name.clone(), name.clone()).into());
        } else if outcome(kind, live).is_ready() {
            last.done.extend(last.running.take());
        }
        Ok(())
    }

    /// Whether all the hooks have run. If not, that is reported.
    pub(super) async fn run_hooks(&mut self, round: &Round<'_, '_>) -> Result<bool, Superseded> {
        let mut subject = Subject::Step(round.job.step, None);
        let result = Box::pin(self.try_hooks(round, &mut subject)).await;
        result.map(|()| true).or_else(|stop| self.journal.add_stop(subject, stop).map(|()| false))
    }

    async fn try_hooks(&mut self, round: &Round<'_, '_>, subject: &mut Subject) -> Result<(), Stop> {
        let about =
            |hook: &PlacedHook| Subject::OfChart(round.job.step, hook.object.kind.clone(), hook.object.name.clone());
        for hook in round.hooks() {
            let id = hook_id(round.event, self.revision(round), &hook.object.kind, &hook.object.name);
            if !self.revision(round).done.contains(&id) {
                *subject = about(hook);
                self.run_hook(round, hook, &id).await?;
                let revision = self.revision(round);
                revision.done.push(id);
                revision.running = None;
            }
        }
        let deleted = Vec::from_iter(round.hooks().filter(|hook| hook.policies.contains(&DeletePolicy::Succeeded)));
        for hook in deleted.into_iter().rev().filter(|_| !round.job.parent.owns_everything) {
            *subject = about(hook);
            let (template, desired) = self.desire(round.job, &hook.object, hook.object.manifest()).await?;
            if let Some(live) = self.find(round.job, &template, &desired, false).await?.filter(|_| !self.is_preview()) {
                // Once it is gone, only the record tells that it has run.
                self.store_record().await?;
                self.delete_hook(&desired, live).await?;
            }
        }
        Ok(())
    }

    async fn run_hook(&mut self, round: &Round<'_, '_>, hook: &PlacedHook, id: &str) -> Result<(), Stop> {
        let (job, kind, revision) = (round.job, &hook.object.kind, self.revision(round).clone());
        let run = hex(Digest::of(&[&job.parent.uid, &revision.digest, &revision.number.to_string(), id]));
        let is_of_run =
            |object: &Object| object.meta().annotation(HOOK_ANNOTATION) == Some(&run) || object.meta().uid.is_empty();
        let (mut desired, mut live) = self.hook(job, hook, &run).await?;
        if revision.running.as_deref() != Some(id) {
            if let Some(old) = live.clone().filter(|old| job.owns(kind, old) && !is_of_run(old)) {
                let is_retained = desired.policy.disposal == Disposal::Retain || old.meta().is_retained(kind);
                match predecessor(kind, &old, &hook.policies, is_retained) {
                    Predecessor::Keep => return Ok(()),
                    Predecessor::InTheWay => return Err(Detail::HookInTheWay.into()),
                    Predecessor::Replace => self.delete_hook(&desired, old).await?,
                }
                // Its deletion wakes the parent.
                live = self.is_preview().then_some(None).ok_or(Detail::Terminating)?;
            }
            self.inventory.forget(&desired.key);
            let revision = self.revision(round);
            (revision.running, revision.failed) = (Some(id.into()), false);
        } else if revision.failed {
            return Err(Detail::Hook(Some(
                String::from("its policy has deleted it; a change of the values runs it again").into(),
            ))
            .into());
        }
        self.memory.departed.retain(|gone| gone.name != desired.name || is_of_run(gone));
        let mut observed = Observed::default();
        self.converge(job, (&mut desired, None), live, None, &mut observed).await?;
        match observed.health.or(observed.live.as_ref().map(|live| outcome(kind, live))) {
            Some(Health::Ready) => Ok(()),
            Some(Health::Failed(why)) => {
                if let Some(live) = observed.live.filter(|_| hook.policies.contains(&DeletePolicy::Failed)) {
                    self.revision(round).failed = true;
                    self.store_record().await?;
                    self.delete_hook(&desired, live).await?;
                }
                Err(Detail::Hook(Some(why.to_string().into())).into())
            }
            _ => Err(Detail::Hook(None).into()),
        }
    }

    /// The hook as it is wanted, marked with this run, and what has its name. One that Helm left becomes ours first.
    pub(super) async fn hook(
        &mut self,
        job: &Job<'_>,
        hook: &PlacedHook,
        run: &str,
    ) -> Result<(Desired, Option<Arc<Object>>), Stop> {
        let mut manifest = hook.object.manifest();
        let annotations = json::map_at(&mut manifest["metadata"], "annotations").map_err(|why| job.refuse(why))?;
        annotations.insert(HOOK_ANNOTATION.into(), run.into());
        let (template, mut desired) = self.desire(job, &hook.object, manifest).await?;
        desired.policy.update = Update::Once;
        desired.policy.phase = if self.parent.is_deleting() { Phase::Finalize } else { Phase::Ordinary };
        self.inventory.spare(desired.key.clone(), desired.policy.disposal.needs_finalizer());
        let mut live = self.find(job, &template, &desired, !job.helms_hooks.is_empty()).await?;
        if live.as_ref().is_some_and(|live| job.is_helms(desired.kind(), live) && live.meta().stamp().is_none()) {
            let mut observed = Observed::default();
            self.converge(job, (&mut desired, None), live, None, &mut observed).await?;
            live = observed.live;
        }
        Ok((desired, live))
    }

    async fn delete_hook(&mut self, desired: &Desired, live: Arc<Object>) -> Result<(), Stop> {
        if self.parent.is_paused() {
            return Err(Detail::Paused.into());
        } else if let Some(delay) = self.parent.input().hold_deletes {
            return Err(Detail::FileUnsettled(delay).into());
        } else if desired.policy.disposal == Disposal::Retain {
            return Ok(());
        }
        let (key, kind, name, id) =
            (desired.key.clone(), desired.kind().clone(), desired.name.clone(), desired.id.clone());
        let candidate = Candidate { key, kind, name, id, is_recorded: true, seen: Some(live) };
        let Releases { world, parent, journal, .. } = self;
        Box::pin(Deleter { world: &mut **world, parent, journal }.prune(&candidate, Grounds::HookPolicy)).await?;
        self.inventory.forget(&desired.key);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_hook_left_goes_only_by_its_policy_and_never_if_it_is_retained() {
        use DeletePolicy::{BeforeCreation, Failed, Succeeded};
        let complete = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        for (kind, status, policy, is_retained, wanted) in [
            ("batch/v1 Job", complete.clone(), BeforeCreation, false, Predecessor::Replace),
            ("batch/v1 Job", json!({"active": 1}), BeforeCreation, false, Predecessor::Replace),
            ("batch/v1 Job", complete.clone(), Succeeded, false, Predecessor::Replace),
            ("batch/v1 Job", complete.clone(), Failed, false, Predecessor::InTheWay),
            ("batch/v1 Job", complete, BeforeCreation, true, Predecessor::InTheWay),
            ("v1 Secret", json!({}), BeforeCreation, false, Predecessor::Replace),
            ("v1 Secret", json!({}), Failed, false, Predecessor::Keep),
            ("v1 PersistentVolumeClaim", json!({}), BeforeCreation, true, Predecessor::Keep),
        ] {
            let (api_version, name) = kind.split_once(' ').unwrap();
            let old = Object::new(
                json!({"apiVersion": api_version, "kind": name, "metadata": {"name": "a"}, "status": status}),
            );
            assert_eq!(
                predecessor(&Kind::new(api_version, name), &old, &[policy], is_retained),
                wanted,
                "{kind} {policy:?}"
            );
        }
    }

    #[test]
    fn a_hook_is_at_work_while_it_runs_and_for_a_while_if_it_is_not_ready() {
        let complete = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        for (status, age, wanted) in [
            (json!({"active": 1}), 10, true),
            (json!({"active": 1}), 300, false),
            (json!({"active": 1, "ready": 1}), 9000, true),
            (complete, 10, false),
        ] {
            let metadata = json!({"name": "a", "creationTimestamp": "1970-01-01T00:00:00Z"});
            let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "status": status});
            let now = Timestamp::from_second(age).unwrap();
            assert_eq!(is_at_work(&Kind::of(&job), &Object::new(job), now), wanted, "{status} at {age}");
        }
    }
}
