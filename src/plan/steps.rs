//! Taking a rule's steps in order, and each child's objects in turn.

use std::sync::Arc;
use std::time::Duration;

use super::child::{Converger, Observed};
use super::delete::Deleter;
use super::desired::{Desired, Phase};
use super::expand::{self, Evaluated, Generated, Items, Presence, Template, Values};
use super::inventory::{Inventory, Pending};
use super::journal::{Journal, Notice};
use super::ownership::Ownership;
use super::parent::Parent;
use super::patcher::Patcher;
use super::problem::{Awaited, Detail, StepIndex, Stop, Subject, Superseded};
use super::record::Key;
use super::release::Releases;
use super::roster::Roster;
use super::rotator::Rotator;
use super::world::fetch;
use super::{Memory, Verdict, World, expiry, health, job, marks};
use crate::object::{FailureKind, Object, Request, Resource, Verb};
use crate::rule::{Action, Child};
use crate::template::Data;

/// How often a child is read again when a write finds it changed.
const ATTEMPTS: usize = 4;
/// No watch need tell when a namespace has gone or is back.
const NAMESPACE_RETRY: Duration = Duration::from_secs(60);

pub(super) struct Steps<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
    /// One for each Secret that has `rotate`, and that is as wanted.
    pub rotators: Vec<Rotator>,
}

impl<'a, W: World> Steps<'_, 'a, W> {
    pub async fn run(mut self) -> Result<Values<'a>, Superseded> {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        let mut values = Values::new(input.operator, self.parent.as_templates_see_it(), input.now);
        for (index, step) in identity.rule.steps.iter().enumerate() {
            if self.has_expired(&mut values).await? {
                return Ok(values);
            }
            let result = match &step.action {
                Action::Var(tree) => values.var(index, tree).map_err(Stop::from),
                Action::Lookup(lookup) => {
                    expand::look_up(index, lookup, identity, &mut values, self.world, self.journal).await
                }
                Action::Child(child) => self.child(index, child, &mut values).await,
                Action::Patch(patch) => {
                    let Steps { world, parent, inventory, journal, memory, .. } = &mut self;
                    let mut patcher = Patcher { world: &mut **world, parent, inventory, journal, memory };
                    Box::pin(patcher.step(index, patch, &mut values)).await
                }
            };
            let evaluated = match result {
                Ok(evaluated) => evaluated,
                Err(stop) => {
                    let presence = if matches!(stop, Stop::Problem(Detail::Late(_))) {
                        Presence::Missing
                    } else {
                        Presence::Unknown
                    };
                    self.journal.add_stop(Subject::Step(index, None), stop)?;
                    if matches!(step.action, Action::Child(_) | Action::Lookup(_)) {
                        self.inventory.add_pending(Pending::Unnamed(index));
                    }
                    Evaluated::without_data(presence(Awaited::step(index)))
                }
            };
            if let Action::Child(child) = &step.action
                && self.inventory.has_unrendered(index)
                && let Err(stop) = Box::pin(self.retain_unrendered(index, child, &mut values)).await
            {
                self.journal.add_stop(Subject::Step(index, None), stop)?;
            }
            values.push(evaluated);
        }
        // What has left the rule.
        let is_chart = |id: &str| identity.rule.charts().any(|(step, _)| step.id == id);
        self.inventory.revisions.retain(|revision| is_chart(&revision.id));
        self.memory.rendered.retain(|rendered| is_chart(&rendered.id));
        for rotator in std::mem::take(&mut self.rotators) {
            rotator.finish(self.parent, self.inventory, &values, self.journal);
        }
        self.has_expired(&mut values).await?;
        Ok(values)
    }

    /// Deletes the parent if it is time to, and tells whether the steps end there. A preview goes on to show the children.
    async fn has_expired(&mut self, values: &mut Values<'_>) -> Result<bool, Superseded> {
        let Steps { world, parent, journal, .. } = self;
        let expire = parent.identity().rule.expire.as_ref().filter(|it| expiry::is_next(it, values));
        let Some(expire) = expire.filter(|_| !parent.is_paused() && !parent.is_deleting()) else { return Ok(false) };
        let result = match expiry::due(expire, parent, values) {
            Ok(Some(moment)) => Box::pin(Deleter { world: &mut **world, parent, journal }.expire(moment)).await,
            other => other.map(drop).map_err(Stop::from),
        };
        result.or_else(|stop| journal.add_stop(Subject::Expire, stop))?;
        Ok(journal.has_expired() && !parent.input().mode.keep_manifests)
    }

    async fn child(&mut self, index: StepIndex, child: &Child, values: &mut Values<'a>) -> Result<Evaluated, Stop> {
        if child.finalizing && !self.parent.is_deleting() {
            return Ok(Evaluated::default());
        }
        let parent = self.parent.identity();
        let step = &parent.rule.steps[index];
        let contexts = match values.items(step, child.each.as_ref(), child.when.as_ref(), self.inventory.claims())? {
            Items::Each(contexts) => contexts,
            Items::Waiting(presence) => {
                self.inventory.add_pending(Pending::Unnamed(index));
                let waiting = presence.awaited().cloned().map(Detail::Missing);
                waiting.into_iter().for_each(|detail| self.journal.add(Subject::Step(index, None), detail));
                return Ok(Evaluated::without_data(presence.through(index)));
            }
        };
        let is_on_roster = Roster::takes(parent.rule, index, child, contexts.len());
        let public_names = values.public_names(step);
        let contexts = contexts.into_iter().map(|context| {
            context.and_then(|it| public_names.check(step, &it).map(|()| it).map_err(|it| Detail::Render(it.into())))
        });
        if child.is_of_chart() {
            let Steps { world, parent, inventory, journal, memory, .. } = self;
            let releases = Releases { world: &mut **world, parent, inventory, journal, memory, values };
            return Box::pin(releases.run(index, contexts.collect())).await;
        }
        let (mut evaluated, mut objects) = (Evaluated::default(), Vec::new());
        for context in contexts {
            let resource = self.world.resource(&child.target.kind).await?;
            let (mut desired, mut observed) = (None, Observed::default());
            let template = context.as_ref().map(|context| Template { step: index, child, resource, context, parent });
            let result = match &template {
                Ok(template) => match template.render(&Generated::stand_ins(child), values.budget()) {
                    Ok(rendered) => self.object(template, desired.insert(rendered), values, &mut observed).await,
                    Err(error) => {
                        let detail = values.explain(error, template.context);
                        if child.each.is_some() || matches!(detail, Detail::Late(_)) {
                            observed.live = Box::pin(self.find_unrendered(template, values)).await;
                        }
                        Err(detail.into())
                    }
                },
                Err(detail) => Err((*detail).clone().into()),
            };
            let result = match result {
                Err(stop) if stop.is_failure(FailureKind::NamespaceTerminating) && !child.finalizing => {
                    self.journal.requeue_after(NAMESPACE_RETRY);
                    desired.iter().for_each(|desired| self.inventory.forget(&desired.key));
                    if child.each.is_some() {
                        continue;
                    }
                    Err(Detail::NamespaceTerminating.into())
                }
                result => result,
            };
            if let Err(stop) = &result {
                self.inventory.add_pending(match (&desired, stop) {
                    (_, Stop::Problem(Detail::Taken(_))) => Pending::Taken(index),
                    (desired, _) => Pending::Unwritten(index, desired.as_ref().map(|it| it.key.clone())),
                });
            }
            // The status reads a list without the items that are known to be absent, or that cannot be rendered.
            let is_unknown = match &result {
                Err(Stop::Problem(Detail::Request(_))) => child.each.is_none() || !observed.is_read,
                Err(Stop::Problem(Detail::Render(_))) => child.each.is_none(),
                _ => false,
            };
            let result = result
                .and_then(|()| template.iter().try_for_each(|it| health::check(it, values, &observed, self.inventory)));
            evaluated.is_unready |= result.is_err();
            if let (true, Ok(context), Some(live)) = (is_on_roster, &context, &observed.live)
                && matches!(result, Ok(()) | Err(Stop::Problem(Detail::Unready(..))))
            {
                let new = || Box::new(Roster::new(&self.parent.input().operator.rule));
                self.memory.roster.get_or_insert_with(new).add(index, context, live, result.is_ok());
            }
            match (observed.live, &evaluated.presence) {
                (Some(object), _) => objects.push(values.observe(object, Some(result.is_ok()))),
                (None, Presence::Unknown(_)) => {}
                (None, _) if is_unknown => evaluated.presence = Presence::Unknown(Awaited::step(index)),
                (None, _) => evaluated.presence = Presence::Missing(Awaited::step(index)),
            }
            if let Err(stop) = result {
                self.journal.add_stop(Subject::Step(index, desired.map(|it| it.name)), stop)?;
            }
        }
        evaluated.data = if child.each.is_some() { Data::list(objects) } else { objects.pop().unwrap_or_default() };
        Ok(evaluated)
    }

    /// The live object of an item that cannot be rendered now, so that its readers still see it.
    async fn find_unrendered(&mut self, template: &Template<'_>, values: &mut Values<'_>) -> Option<Arc<Object>> {
        let (kind, name) = (&template.resource.kind, template.name(values.budget())?);
        let live = self.world.child(&template.child.target, &name).await.ok()??;
        self.journal.saw(kind, &live);
        let is_recorded = self.inventory.entry(&Key::new(kind, &name)).is_some();
        let is_ours = template.parent.ownership(kind, &live, &live.meta(), is_recorded) == Ownership::Ours;
        is_ours.then_some(live)
    }

    fn converger<'c>(&'c mut self, desired: &'c Desired) -> Converger<'c, 'a, W> {
        let Steps { world, parent, inventory, journal, memory, .. } = self;
        Converger { world: *world, parent, inventory, journal, memory, desired }
    }

    /// Brings the cluster to one object. A Secret is rendered again once its generated values are known.
    async fn object(
        &mut self,
        template: &Template<'_>,
        desired: &mut Desired,
        values: &mut Values<'_>,
        observed: &mut Observed,
    ) -> Result<(), Stop> {
        if !self.inventory.claim(desired) {
            return Err(Detail::RenderedTwice.into());
        }
        let dependency = values.unready_dependency(&template.parent.rule.steps[template.step]);
        let mut live = self.world.child(&template.child.target, &desired.name).await?;
        if live.is_none() && job::runs_once(desired) && self.inventory.entry(&desired.key).is_none() {
            self.recall_job(desired);
        }
        let rotates = !template.child.rotate.is_empty();
        let mut rotator = rotates.then(|| Rotator::new(template, desired, self.parent, values, self.journal));
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            live.iter().for_each(|live| self.journal.saw(desired.kind(), live));
            let mut lost = self.generate(template, desired, live.as_deref(), rotator.as_mut(), values)?;
            result = self.converger(desired).converge(live.as_ref(), dependency, observed).await;
            if let Some(secret) =
                observed.live.as_ref().filter(|_| result.is_ok() && !lost.is_empty()).map(|it| it.to_json())
            {
                lost.retain(|key| secret["data"][key].as_str().is_some_and(|value| !value.is_empty()));
            }
            // A write that got no answer may have been stored.
            if !lost.is_empty() && result.as_ref().err().is_none_or(|stop| stop.is_failure(FailureKind::Transient)) {
                let notice = Notice::Regenerated(desired.step, desired.name.clone(), lost);
                if result.is_ok() { self.journal.warn(&notice) } else { self.journal.warn_once(notice) }
            }
            if !result.as_ref().is_err_and(|stop| stop.is_failure(FailureKind::Stale)) {
                break;
            }
            live = fetch(self.world, &desired.resource, &desired.name).await?.map(|fetched| fetched.object);
        }
        if let (Ok(()), Some(mut rotator), Some(secret)) = (&result, rotator, &observed.live) {
            rotator.wrote(secret, self.journal);
            self.rotators.push(rotator);
        }
        if !matches!(result, Err(Stop::Superseded)) {
            result = self.converger(desired).mend_retention(observed).await.and(result);
        }
        let is_wanted = desired.policy.phase == Phase::Finalize || !self.parent.is_deleting();
        if self.parent.input().mode.keep_manifests && is_wanted {
            self.journal.keep_manifest(&desired.id, desired.manifest.take());
        }
        result
    }

    /// Puts a Secret's generated values in `desired`, and gives the keys whose earlier value is lost.
    fn generate(
        &mut self,
        template: &Template,
        desired: &mut Desired,
        live: Option<&Object>,
        rotator: Option<&mut Rotator>,
        values: &mut Values,
    ) -> Result<Vec<String>, Stop> {
        if !desired.kind().is_secret() {
            return Ok(Vec::new());
        }
        let known = self.inventory.notes(&desired.key).and_then(|notes| notes.generated.as_deref());
        let draw = |length| self.world.random(length).inspect(|value| self.journal.saw_generated(value));
        let mut generated = Generated::of(template.child, live, known, draw)?;
        if let Some(rotator) = rotator {
            rotator.rotate(&mut generated, (self.parent, self.inventory), (values, self.journal), self.world)?;
        }
        if !generated.is_empty() || !desired.generated.is_empty() {
            *desired = template.render(&generated, values.budget())?;
        }
        let overridden = generated.overridden();
        if !overridden.is_empty() {
            self.journal.warn_once(Notice::GeneratedWins(desired.step, desired.name.clone(), overridden));
        }
        let mut lost = generated.into_drawn();
        lost.retain(|key| self.inventory.has_generated(desired, template.child, key, live));
        Ok(lost)
    }

    /// A child that comes after a `once` Job, and that the record has lost too, shows that the Job was started.
    fn recall_job(&mut self, job: &Desired) {
        let parent = self.parent.identity();
        let follows =
            |id: &str| parent.rule.children().any(|(step, _)| step.id == id && step.inputs.after.contains(&job.step));
        let is_evidence = |(resource, object): &(Arc<Resource>, Arc<Object>)| {
            let meta = object.meta();
            // These may be left from an earlier parent with the same name.
            let is_older = meta.is_retained(&resource.kind) || (meta.controller().is_some() && !parent.controls(&meta));
            let is_recorded = self.inventory.entry(&Key::new(&resource.kind, &object.name)).is_some();
            !is_older && !is_recorded && !meta.is_deleting() && meta.stamp().is_some_and(|stamp| follows(stamp.child))
        };
        if self.world.stamped().iter().any(is_evidence) {
            self.inventory.note_starting(job);
        }
    }

    /// Retention needs no template, so it takes effect on the objects of a child that waits or cannot be rendered.
    async fn retain_unrendered(
        &mut self,
        index: StepIndex,
        child: &Child,
        values: &mut Values<'_>,
    ) -> Result<(), Stop> {
        let parent = self.parent.identity();
        let step = &parent.rule.steps[index];
        if self.parent.is_paused() || !values.is_any_retained(step, child) {
            return Ok(());
        }
        for it in self.inventory.candidates(self.world.stamped()) {
            let live = it.seen.filter(|_| it.id == step.id && !self.inventory.is_claimed(&it.key));
            let Some(patch) = live.and_then(|live| marks::retention_patch(parent, &it.kind, &live)) else { continue };
            self.parent.confirm(self.world).await?;
            let resource = &self.world.resource(&it.kind).await?;
            self.world.send(Request { resource, name: &it.name, verb: Verb::Patch(&patch) }).await?;
            self.journal.changed(Verdict::Updated, &it.id, &it.kind, &it.name);
        }
        Ok(())
    }
}
