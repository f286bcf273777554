//! Settling a child: deciding, from the live object and the record, whether it must be written.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::job::stand_in;
use super::manifest::Wanted;
use super::ownership::Ownership;
use super::pass::{Pass, Settled, Stop};
use super::prune::Unsettled;
use super::record::Entry;
use super::{Event, Reason, Rendered, Verdict, World};
use crate::kinds::{self, Health};
use crate::object::digest::{Digest, hex};
use crate::object::{FailureKind, Meta, Object, Resource};
use crate::rule::{Child, Step, Update};
use crate::template::{Context, Data, Program};

/// How often a child is read again when a write finds it changed.
const ATTEMPTS: usize = 4;

/// One object of a child.
#[derive(Default)]
struct Kept {
    /// The live object, if there is one and it is ours.
    live: Option<Arc<Object>>,
    /// Its health, where that is not the live object's.
    health: Option<Health>,
}

/// The hash that a record keeps of a child's fields.
pub(super) fn live_hash(uid: &str, object: &Object) -> String {
    hex(Digest::of(&[uid, &hex(object.managed.fingerprint.unwrap_or_default())]))
}

pub(super) fn applied_hash(uid: &str, wanted: &Wanted) -> String {
    hex(Digest::of(&[uid, &hex(wanted.content), &hex(wanted.marks)]))
}

/// Whether `ready` would judge the object by a status from before its last change, and does not look to that itself.
fn is_premature(ready: &Program, live: &Object) -> bool {
    let of_status = || ready.reads.iter().filter(|read| read.root == "self" && read.key(0) == Some("status"));
    let is_blind = of_status().next().is_some() && of_status().all(|read| read.key(1) != Some("observedGeneration"));
    is_blind && !live.health.is_ready() && kinds::is_behind(&live.to_json())
}

impl<'a, W: World> Pass<'a, W> {
    pub async fn child(&mut self, step: &'a Step, child: &'a Child) -> Result<Settled, Stop> {
        if child.finalizing && !self.parent.is_deleting() {
            return Ok(Settled::default());
        }
        let Some(turns) = self.turns(step, &child.each, &child.when)? else {
            let inherited = self.inherit(&step.inputs.steps);
            let waiting = Stop::problem(
                Reason::Waiting,
                format!("waiting for {}", inherited.missing.as_deref().unwrap_or_default()),
            );
            self.unsettled.push(Unsettled { kind: &child.target.kind, id: None });
            self.note(Some(step), waiting).map_err(|_| Stop::Superseded)?;
            return Ok(Settled { missing: Some(step.label()), ..inherited });
        };
        let gate =
            step.inputs.after.iter().find(|&&index| self.settled[index].unready).map(|&index| &self.rule.steps[index]);
        let mut settled = Settled::default();
        let mut objects = Vec::new();
        for context in &turns {
            let resource = self.world.resource(&child.target.kind).await?;
            let mut kept = Kept::default();
            let result = self.keep(step, child, &resource, context, gate, &mut kept).await;
            if result.is_err() {
                self.unsettled.push(Unsettled { kind: &child.target.kind, id: Some(&step.id) });
                settled.unknown |= kept.live.is_none() && matches!(result, Err(Stop::Request(_) | Stop::Render(_)));
            }
            let result = result.and_then(|()| self.check_health(child, context, &kept));
            let ready = result.is_ok();
            if let Err(stop) = result {
                self.note(Some(step), stop).map_err(|_| Stop::Superseded)?;
            }
            settled.unready |= !ready;
            match kept.live {
                Some(object) => objects.push(Data::live(object, ready)),
                None => settled.missing = Some(step.label()),
            }
        }
        settled.data = if child.each.is_some() { Data::list(objects) } else { objects.pop().unwrap_or_default() };
        Ok(settled)
    }

    fn check_health(&mut self, child: &Child, context: &Context, kept: &Kept) -> Result<(), Stop> {
        let Some(live) = &kept.live else { return Ok(()) };
        let by_rule = match (&child.ready, &kept.health) {
            (Some(ready), None) if !is_premature(ready, live) => {
                let context = context.with("self", Data::live(live.clone(), live.health.is_ready()));
                // Until its controller has written a status, the expression may well fail on what is absent.
                Some(match ready.holds(&context, &mut self.budget) {
                    Ok(true) => Health::Ready,
                    Ok(false) => Health::Progressing("its `ready` does not hold".into()),
                    Err(error) => Health::Progressing(self.mask.text(&format!("its `ready` fails: {error}")).into()),
                })
            }
            _ => None,
        };
        let title = || format!("{} {}", child.target.kind.name, live.name.name());
        match kept.health.as_ref().or(by_rule.as_ref()).unwrap_or(&live.health) {
            Health::Ready => Ok(()),
            Health::Progressing(why) => {
                Err(Stop::problem(Reason::Progressing, format!("{} is not ready: {why}", title())))
            }
            Health::Failed(why) => Err(Stop::problem(Reason::ChildFailed, format!("{} has failed: {why}", title()))),
        }
    }

    /// Renders one object and brings the cluster to it.
    async fn keep(
        &mut self,
        step: &'a Step,
        child: &'a Child,
        resource: &Arc<Resource>,
        context: &Context,
        gate: Option<&Step>,
        kept: &mut Kept,
    ) -> Result<(), Stop> {
        // Generated values depend on the live Secret, whose name is in the template; stand-ins give the name.
        let stand_ins =
            child.generate.iter().map(|(key, length)| (key.as_str(), BASE64_STANDARD.encode("x".repeat(*length))));
        let mut wanted = self.want(step, child, resource, context, &stand_ins.collect())?;
        if !self.claimed.insert(wanted.key.clone()) {
            let message =
                format!("{} {} is rendered twice; the first keeps it", resource.kind.name, wanted.name.name());
            return Err(Stop::problem(Reason::Conflict, message));
        }
        self.needs_finalizer |= !wanted.owned && !wanted.retained;
        let mut live = self.world.child(&child.target, &wanted.name).await?;
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            if let Some(secret) = live.as_ref().filter(|_| resource.kind.is_secret()) {
                self.mask.add_secret(secret);
            }
            if !child.generate.is_empty() {
                let generated = self.generate(child, live.as_ref())?;
                wanted = self.want(step, child, resource, context, &generated)?;
            }
            *kept = Kept::default();
            result = self.converge(&wanted, live.as_ref(), gate, kept).await;
            if !matches!(&result, Err(Stop::Request(failure)) if failure.kind == FailureKind::Stale) {
                break;
            }
            live = self.fetch(resource, &wanted.name).await?.map(|fetched| fetched.object);
        }
        if let Some(live) = kept.live.as_mut().filter(|_| wanted.retained && !matches!(result, Err(Stop::Superseded))) {
            result = self.secure(&wanted, live).await.and(result);
        }
        if self.input.mode.keep_manifests && (child.finalizing || !self.parent.is_deleting()) {
            self.outcome.rendered.push(Rendered { id: step.id.clone(), manifest: wanted.manifest });
        }
        result
    }

    async fn converge(
        &mut self,
        wanted: &Wanted<'a>,
        live: Option<&Arc<Object>>,
        gate: Option<&Step>,
        kept: &mut Kept,
    ) -> Result<(), Stop> {
        let entry = self.entries.get(&wanted.key).cloned();
        let Some(live) = live else {
            if let Some(finished) = entry.as_ref().and_then(|entry| self.finished_earlier(wanted, entry)) {
                kept.live = Some(stand_in(&wanted.name, &finished));
                kept.health = Some(if finished.failed {
                    Health::Failed("it was cleaned up since".into())
                } else {
                    Health::Ready
                });
                self.entries.entry(wanted.key.clone()).and_modify(|entry| entry.finished = Some(finished));
                return Ok(());
            }
            let is_repair = entry.is_some_and(|entry| entry.finished.is_none());
            return self
                .write(wanted, None, if is_repair { Verdict::Repaired } else { Verdict::Created }, gate, kept)
                .await;
        };
        let meta = live.meta();
        let title = || format!("{} {}", wanted.resource.kind.name, wanted.name);
        let adopting = match self.ownership(&wanted.resource.kind, live, &meta, entry.is_some()) {
            Ownership::Ours => false,
            Ownership::Nobodys if wanted.child.adopt => true,
            other => {
                self.entries.remove(&wanted.key);
                let why = if let Ownership::Theirs(why) = other {
                    why
                } else {
                    "bylaw did not make it; `adopt: true` takes it over".into()
                };
                return Err(Stop::problem(Reason::Conflict, format!("{} exists and is left alone: {why}", title())));
            }
        };
        if entry.is_none() && self.ran_for_another(wanted, live, &meta) {
            let cure = "delete it, or put `metadata.uid` in its name";
            return Err(Stop::problem(Reason::Conflict, format!("{} ran for an earlier parent; {cure}", title())));
        }
        kept.live = (!adopting).then(|| live.clone());
        if meta.is_deleting() {
            self.outcome.retry |= adopting;
            return Err(Stop::problem(Reason::Waiting, format!("waiting for the old {} to go", title())));
        }
        if self.parent.is_deleting() && !wanted.child.finalizing {
            return Ok(());
        }
        let is_once = wanted.child.update == Update::Once;
        let changed = entry.as_ref().is_none_or(|entry| entry.applied != applied_hash(&meta.uid, wanted));
        let drifted = entry.as_ref().is_some_and(|entry| entry.live != live_hash(&meta.uid, live));
        if is_once && self.marks_patch(wanted, live).is_some() {
            self.permit(wanted, None)?;
            kept.live =
                Some(self.mend_marks(wanted, live, if adopting { Verdict::Adopted } else { Verdict::Updated }).await?);
        }
        if is_once || !(changed || drifted) {
            self.enter(wanted, live, &meta);
            return Ok(());
        }
        let verdict = match (adopting, changed) {
            (true, _) => Verdict::Adopted,
            (_, true) => Verdict::Updated,
            _ => Verdict::Repaired,
        };
        self.write(wanted, Some((live, drifted || entry.is_none())), verdict, gate, kept).await
    }

    /// Whether this child may be written now.
    fn permit(&mut self, wanted: &Wanted, gate: Option<&Step>) -> Result<(), Stop> {
        if self.parent.is_deleting() && !wanted.child.finalizing {
            return Err(Stop::problem(Reason::Waiting, "it is gone, and its parent is being deleted"));
        }
        if self.parent.is_paused() {
            return Err(Stop::problem(Reason::Paused, "it differs from the rule, and the parent is paused"));
        }
        gate.map_or(Ok(()), |gate| {
            Err(Stop::problem(Reason::Waiting, format!("waiting for {} to be ready", gate.label())))
        })
    }

    /// `live` comes with whether others may have changed it.
    async fn write(
        &mut self,
        wanted: &Wanted<'a>,
        live: Option<(&Arc<Object>, bool)>,
        verdict: Verdict,
        gate: Option<&Step>,
        kept: &mut Kept,
    ) -> Result<(), Stop> {
        self.permit(wanted, gate)?;
        if verdict == Verdict::Repaired
            && let Some((delay, is_news)) = self.memory.repair_delay(&wanted.key, self.input.now)
        {
            let rival = match live.map(|(object, _)| &object.managed.last_editor) {
                Some(Some(manager)) => format!("the field manager `{manager}` keeps changing"),
                Some(None) => "something keeps changing".into(),
                None => "something keeps deleting".into(),
            };
            let message =
                format!("{rival} {} {}, so repairs are slowed", wanted.resource.kind.name, wanted.name.name());
            if is_news {
                let message = format!("{}: {message}", wanted.step.label());
                self.outcome.events.push(Event { warning: true, reason: Reason::Contested.to_string(), message });
            }
            self.again_in(delay);
            return Err(Stop::problem(Reason::Contested, message));
        }
        // What looks like drift may be the garbage collector at work on a parent whose deletion we have not seen.
        let disowned = live.is_some_and(|(object, _)| wanted.owned && !self.is_owned(&object.meta()));
        if disowned || verdict == Verdict::Repaired || (live.is_none() && self.entries.contains_key(&wanted.key)) {
            self.confirm().await?;
        }
        self.prepare_write(wanted).await?;
        let (object, verdict) = self.apply(wanted, live, verdict).await?;
        if live.is_none_or(|(before, _)| before.version != object.version || before.text() != object.text()) {
            self.changed(verdict, &wanted.step.id, &wanted.resource.kind, &wanted.name);
            if verdict == Verdict::Repaired {
                self.memory.note_repair(&wanted.key, self.input.now);
            }
        }
        if wanted.resource.kind.is_secret() {
            self.mask.add_secret(&object);
        }
        self.enter(wanted, &object, &object.meta());
        *kept = Kept { live: Some(object), health: self.input.mode.assume_ready.then_some(Health::Ready) };
        Ok(())
    }

    /// Records a child that is as wanted.
    fn enter(&mut self, wanted: &Wanted, object: &Object, meta: &Meta) {
        let is_once = wanted.child.update == Update::Once;
        let hash = |hash: String| if is_once { String::new() } else { hash };
        let entry = Entry {
            id: wanted.step.id.clone(),
            api_version: wanted.resource.kind.api_version.clone(),
            kind: wanted.resource.kind.name.clone(),
            namespace: wanted.name.namespace().into(),
            name: wanted.name.name().into(),
            applied: hash(applied_hash(&meta.uid, wanted)),
            live: hash(live_hash(&meta.uid, object)),
            finished: self.finished(wanted, object),
        };
        self.entries.insert(wanted.key.clone(), entry);
    }
}
