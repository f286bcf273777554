//! Taking a rule's steps in order. Each wanted object is expanded, decided on, written and entered in the inventory.

use std::sync::Arc;

use super::apply::{Applied, Applier, CREATE_SUCCESSOR};
use super::decide::{self, Action, Situation, Write};
use super::desired::{Desired, Phase};
use super::expand::{self, Evaluated, Generated, Items, Presence, Template, Values};
use super::inventory::{Inventory, Pending};
use super::journal::Journal;
use super::parent::Parent;
use super::problem::{Awaited, Detail, Judge, Requeue, StepIndex, Stop, Subject, Superseded};
use super::world::fetch;
use super::{Memory, Verdict, World, job};
use crate::kinds::Health;
use crate::object::{FailureKind, Name, Object};
use crate::rule::{self, Child};
use crate::template::Data;

/// How often a child is read again when a write finds it changed.
const ATTEMPTS: usize = 4;

pub(super) struct Steps<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
}

/// How one wanted object was left.
#[derive(Default)]
struct Observed {
    name: Option<Name>,
    /// The live object, if there is one and it is ours.
    live: Option<Arc<Object>>,
    /// Its health, where that is not the live object's.
    health: Option<Health>,
}

impl<'a, W: World> Steps<'_, 'a, W> {
    pub async fn run(mut self) -> Result<Values<'a>, Superseded> {
        let identity = self.parent.identity();
        let mut values = Values::new(self.parent.input().operator, self.parent.json());
        for (index, step) in identity.rule.steps.iter().enumerate() {
            let result = match &step.action {
                rule::Action::Var(tree) => values.var(index, tree).map_err(Stop::from),
                rule::Action::Lookup(lookup) => {
                    expand::look_up(index, lookup, identity, &mut values, self.world, self.journal).await
                }
                rule::Action::Child(child) => self.child(index, child, &mut values).await,
            };
            values.push(match result {
                Ok(evaluated) => evaluated,
                Err(stop) => {
                    self.journal.add_stop(Subject::Step(index, None), stop)?;
                    if step.target().is_some() {
                        self.inventory.add_pending(Pending { step: index, is_named: false });
                    }
                    Evaluated::without_data(Presence::Unknown(Awaited { step: index, object: None }))
                }
            });
        }
        Ok(values)
    }

    async fn child(&mut self, index: StepIndex, child: &Child, values: &mut Values<'_>) -> Result<Evaluated, Stop> {
        if child.finalizing && !self.parent.is_deleting() {
            return Ok(Evaluated::default());
        }
        let parent = self.parent.identity();
        let step = &parent.rule.steps[index];
        let contexts = match values.items(step, child.each.as_ref(), child.when.as_ref(), self.inventory.claims())? {
            Items::Each(contexts) => contexts,
            Items::Waiting(presence) => {
                self.inventory.add_pending(Pending { step: index, is_named: false });
                let waiting = presence.awaited().cloned().map(Detail::Missing);
                waiting.into_iter().for_each(|detail| self.journal.add(Subject::Step(index, None), detail));
                return Ok(Evaluated::without_data(presence.through(index)));
            }
        };
        let (mut evaluated, mut objects) = (Evaluated::default(), Vec::new());
        for context in &contexts {
            let resource = self.world.resource(&child.target.kind).await?;
            let (template, mut observed) =
                (Template { step: index, child, resource, context, parent }, Observed::default());
            let result = self.object(&template, values, &mut observed).await;
            if result.is_err() {
                self.inventory.add_pending(Pending { step: index, is_named: true });
            }
            let is_unknown = matches!(result, Err(Stop::Problem(Detail::Request(_) | Detail::Render(_))));
            let result = result.and_then(|()| self.check_health(&template, values, &observed));
            evaluated.is_unready |= result.is_err();
            let awaited = Awaited { step: index, object: None };
            match (observed.live, &evaluated.presence) {
                (Some(object), _) => objects.push(Data::live(object, result.is_ok())),
                (None, Presence::Unknown(_)) => {}
                (None, _) if is_unknown => evaluated.presence = Presence::Unknown(awaited),
                (None, _) => evaluated.presence = Presence::Missing(awaited),
            }
            if let Err(stop) = result {
                self.journal.add_stop(Subject::Step(index, observed.name), stop)?;
            }
        }
        evaluated.data = if child.each.is_some() { Data::list(objects) } else { objects.pop().unwrap_or_default() };
        Ok(evaluated)
    }

    fn check_health(&mut self, template: &Template, values: &mut Values, observed: &Observed) -> Result<(), Stop> {
        let Some(live) = &observed.live else { return Ok(()) };
        let own = if observed.health.is_none() { template.own_health(live, values.budget()) } else { None };
        let judge = if own.is_some() { Judge::Rule } else { Judge::BuiltIn };
        if own == Some(Health::Ready) && !live.health.is_ready() {
            self.inventory.note_own_ready(&template.parent.rule.steps[template.step].id);
        }
        match own.as_ref().or(observed.health.as_ref()).unwrap_or(&live.health) {
            Health::Ready => Ok(()),
            Health::Progressing(why) => Err(Detail::Unready(why.to_string().into(), judge).into()),
            Health::Failed(why) => Err(Detail::Failed(why.to_string().into()).into()),
        }
    }

    /// Renders one object and brings the cluster to it.
    async fn object(
        &mut self,
        template: &Template<'_>,
        values: &mut Values<'_>,
        observed: &mut Observed,
    ) -> Result<(), Stop> {
        let child = template.child;
        let mut desired = template.render(&Generated::stand_ins(child), values.budget())?;
        observed.name = Some(desired.name.clone());
        if !self.inventory.claim(&desired) {
            return Err(Detail::RenderedTwice.into());
        }
        let dependency = values.unready_dependency(&template.parent.rule.steps[template.step]);
        let mut live = self.world.child(&child.target, &desired.name).await?;
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            live.iter().for_each(|live| self.journal.saw(desired.kind(), live));
            if !child.generate.is_empty() {
                let draw = |length| self.world.random(length).inspect(|value| self.journal.saw_generated(value));
                desired = template.render(&Generated::of(child, live.as_deref(), draw)?, values.budget())?;
            }
            result = self.converge(&desired, live.as_ref(), dependency, observed).await;
            if !result.as_ref().is_err_and(|stop| stop.is_failure(FailureKind::Stale)) {
                break;
            }
            live = fetch(self.world, &desired.resource, &desired.name).await?.map(|fetched| fetched.object);
        }
        if !matches!(result, Err(Stop::Superseded)) {
            result = self.protect(&desired, observed).await.and(result);
        }
        let is_wanted = desired.policy.phase == Phase::Finalize || !self.parent.is_deleting();
        if self.parent.input().mode.keep_manifests && is_wanted {
            self.journal.keep_manifest(&desired.id, desired.manifest);
        }
        result
    }

    /// Decides on one object, and does what was decided.
    async fn converge(
        &mut self,
        desired: &Desired,
        live: Option<&Arc<Object>>,
        unready_dependency: Option<StepIndex>,
        observed: &mut Observed,
    ) -> Result<(), Stop> {
        let (input, parent) = (self.parent.input(), self.parent.identity());
        let situation = Situation {
            entry: self.inventory.entry(&desired.key),
            repair_delay: self.memory.repair_delay(&desired.key, input.now),
            departed: &self.memory.departed,
            unready_dependency,
            ..situation(self.parent, desired, live)
        };
        let action = decide::decide(&situation);
        observed.health = None;
        observed.live = match action {
            Action::Keep => live.cloned(),
            Action::Refuse(_) => None,
            _ => situation.ours().cloned(),
        };
        match action {
            Action::Keep => live.into_iter().for_each(|live| self.inventory.enter(desired, parent, live)),
            Action::Observe => {}
            Action::Finished(finished) => {
                observed.live = Some(job::stand_in(&desired.name, &finished));
                observed.health = Some(if finished.failed {
                    Health::Failed("it was cleaned up since".into())
                } else {
                    Health::Ready
                });
                self.inventory.set_finished(&desired.key, finished);
            }
            Action::Refuse(detail) => {
                self.inventory.forget(&desired.key);
                return Err(detail.into());
            }
            Action::Wait(detail) => {
                match detail {
                    // No watch tells when an object that is yet to be adopted has gone.
                    Detail::Terminating if observed.live.is_none() => self.journal.requeue(Requeue::WithBackoff),
                    Detail::Contested(..) if self.memory.note_contested(&desired.key) => {
                        self.journal.warn_of(desired.subject(), detail.clone());
                    }
                    _ => {}
                }
                return Err(detail.into());
            }
            Action::Write(write) => {
                let mut applier = Applier { world: self.world, parent: self.parent, journal: self.journal };
                let applied = applier.write(&situation, &write).await?;
                let object = self.complete(desired, live, &write, applied).await?;
                self.inventory.enter(desired, parent, &object);
                let is_assumed = input.mode.assume_ready && write.extent == decide::Extent::Manifest;
                (observed.live, observed.health) = (Some(object), is_assumed.then_some(Health::Ready));
            }
        }
        Ok(())
    }

    /// Creates the successor of an object that was deleted, and notes the change that a write made.
    async fn complete(
        &mut self,
        desired: &Desired,
        before: Option<&Arc<Object>>,
        write: &Write,
        mut applied: Applied,
    ) -> Result<Arc<Object>, Stop> {
        let mut verdict = write.verdict;
        let object = loop {
            let Applied::Written(object) = applied else {
                self.inventory.forget(&desired.key);
                verdict = CREATE_SUCCESSOR.verdict;
                applied = Box::pin(self.write(desired, None, &CREATE_SUCCESSOR)).await?;
                continue;
            };
            break object;
        };
        if before.is_none_or(|before| before.version != object.version || before.text() != object.text()) {
            self.journal.changed(verdict, &desired.id, desired.kind(), &desired.name);
            if verdict == Verdict::Repaired {
                self.memory.note_repair(&desired.key, self.parent.input().now);
            }
        }
        Ok(object)
    }

    async fn write(&mut self, desired: &Desired, live: Option<&Arc<Object>>, write: &Write) -> Result<Applied, Stop> {
        let situation = situation(self.parent, desired, live);
        Applier { world: self.world, parent: self.parent, journal: self.journal }.write(&situation, write).await
    }

    /// Makes sure that a retained child is so, whatever came of its apply.
    async fn protect(&mut self, desired: &Desired, observed: &mut Observed) -> Result<(), Stop> {
        let live = observed.live.clone();
        if let Some(write) = decide::protect(&situation(self.parent, desired, live.as_ref())) {
            let applied = Box::pin(self.write(desired, live.as_ref(), &write)).await?;
            observed.live = Some(Box::pin(self.complete(desired, live.as_ref(), &write, applied)).await?);
        }
        Ok(())
    }
}

/// The situation of an object that has no past, and nothing to wait for.
fn situation<'s, 'a: 's>(parent: &Parent<'a>, desired: &'s Desired, live: Option<&'s Arc<Object>>) -> Situation<'s> {
    Situation {
        desired,
        live,
        entry: None,
        parent: parent.identity(),
        parent_is_deleting: parent.is_deleting(),
        parent_is_paused: parent.is_paused(),
        unready_dependency: None,
        repair_delay: None,
        departed: &[],
    }
}
