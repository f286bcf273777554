//! Taking one of a chart's objects through the decisions that any child goes through.

use std::sync::Arc;

use serde_json::Value;

use super::job::Job;
use crate::object::{Failure, FailureKind, Object};
use crate::plan::child::{Converger, Observed};
use crate::plan::desired::Desired;
use crate::plan::expand::{Template, Values};
use crate::plan::inventory::Inventory;
use crate::plan::journal::Journal;
use crate::plan::parent::Parent;
use crate::plan::problem::{StepIndex, Stop};
use crate::plan::rendered::Placed;
use crate::plan::world::fetch;
use crate::plan::{Memory, World};

/// How often an object is read again when a write finds it changed.
const ATTEMPTS: usize = 4;

/// All that a release is carried out with.
pub struct Releases<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
    pub values: &'r mut Values<'a>,
}

impl<W: World> Releases<'_, '_, W> {
    pub(super) async fn desire<'j>(
        &mut self,
        job: &'j Job<'_>,
        placed: &Placed,
        manifest: Value,
    ) -> Result<(Template<'j>, Desired), Stop> {
        let member =
            job.member(&placed.kind, &placed.name).ok_or_else(|| job.refuse("the rule does not allow its kind"))?;
        let template = job.template(member, self.world.resource(&placed.kind).await?);
        let generated = member.generate.iter().map(|(key, _)| key.clone()).collect();
        let mut desired = template.desire(manifest, generated, self.values.budget())?;
        desired.policy.adopt = false;
        // Its values were read from the live Secret, and must not be applied to a later one.
        if placed.based_on.is_some() && desired.generated.is_empty() {
            desired
                .generated
                .extend(desired.manifest["data"].as_object().into_iter().flat_map(|it| it.keys().cloned()));
        }
        Ok((template, desired))
    }

    /// The object as the watches have it; one that is still Helm's, as the server has it.
    pub(super) async fn find(
        &mut self,
        job: &Job<'_>,
        template: &Template<'_>,
        desired: &Desired,
        is_adopting: bool,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let mut live = self.world.child(&Job::target(template.child, desired.kind()), &desired.name).await?;
        if live.is_none() && is_adopting && job.child.adopt {
            live = fetch(self.world, &desired.resource, &desired.name).await?.map(|fetched| fetched.object);
        }
        live.iter().for_each(|live| self.journal.saw(desired.kind(), live));
        Ok(live)
    }

    /// `based_on` is the version that the live object must have, if it is the release's.
    pub(super) async fn converge(
        &mut self,
        job: &Job<'_>,
        (desired, based_on): (&mut Desired, Option<u64>),
        mut live: Option<Arc<Object>>,
        dependency: Option<StepIndex>,
        observed: &mut Observed,
    ) -> Result<(), Stop> {
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            let own = live.as_ref().filter(|live| job.owns(desired.kind(), live));
            if based_on.zip(own).is_some_and(|(version, own)| own.version != version) {
                self.memory.rendered.retain(|it| it.id != job.id || it.release != job.release);
                return Err(Failure::changed_meanwhile().into());
            }
            desired.policy.adopt = live.as_ref().is_some_and(|live| job.is_helms(desired.kind(), live));
            result = self.converger(desired).converge(live.as_ref(), dependency, observed).await;
            if !result.as_ref().is_err_and(|stop| stop.is_failure(FailureKind::Stale)) {
                break;
            }
            live = fetch(self.world, &desired.resource, &desired.name).await?.map(|fetched| fetched.object);
            live.iter().for_each(|live| self.journal.saw(desired.kind(), live));
        }
        if !matches!(result, Err(Stop::Superseded)) {
            result = self.converger(desired).mend_retention(observed).await.and(result);
        }
        result
    }

    pub(super) async fn store_record(&mut self) -> Result<(), Stop> {
        let record = self.inventory.record(self.parent.identity());
        Box::pin(self.parent.store_record(self.world, record)).await
    }

    /// Whether writes are only pretended, so that none can be waited for.
    pub(super) fn is_preview(&self) -> bool {
        self.parent.input().mode.assume_ready
    }
}

impl<'a, W: World> Releases<'_, 'a, W> {
    fn converger<'c>(&'c mut self, desired: &'c Desired) -> Converger<'c, 'a, W> {
        let Releases { world, parent, inventory, journal, memory, .. } = self;
        Converger { world: *world, parent, inventory, journal, memory, desired }
    }
}
