//! Applying one step's patches, and withdrawing a patch.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::expand::{Evaluated, Expansion, Items, PatchTemplate, Values, recorded_resource};
use super::inventory::Inventory;
use super::journal::{Journal, Notice};
use super::mask::Unmasked;
use super::parent::{Finalizer, Parent};
use super::patch::{self, Action, DesiredPatch, Situation, Taken};
use super::problem::{Detail, Finding, StepIndex, Stop, Subject};
use super::record::{Entry, Key};
use super::world::fetch;
use super::{Memory, Query, Verdict, World};
use crate::object::{Failure, Name, Object, Request, Resource, Verb, json, patched};
use crate::rule::{Patch, Step};
use crate::template::RenderError;

pub(super) struct Patcher<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
}

/// An apply that is due.
struct Write<'d> {
    desired: &'d DesiredPatch,
    target: Arc<Object>,
    verdict: Verdict,
}

/// Whether an apply was refused for the fields of these managers, and of no other.
fn conflicts_only_with(stop: &Stop, managers: &[String]) -> bool {
    matches!(stop, Stop::Problem(Detail::Request(failure)) if failure.conflicts_only_with(managers))
}

impl<'a, W: World> Patcher<'_, 'a, W> {
    pub async fn step(&mut self, index: StepIndex, patch: &Patch, values: &mut Values<'_>) -> Result<Evaluated, Stop> {
        let (step, problems) = (&self.parent.identity().rule.steps[index], self.journal.findings().len());
        if self.parent.is_deleting() {
            self.retain_unrendered(step, patch, values).await;
            return Ok(Evaluated::default());
        }
        let expansion = self.expand(step, patch, values, &[], self.inventory.patches.claims()).await;
        if !expansion.as_ref().is_ok_and(|it| it.problems.is_empty()) {
            self.retain_unrendered(step, patch, values).await;
        }
        let expansion = expansion.inspect_err(|_| self.inventory.patches.note_unnamed(step.record_id()))?;

        let mut writes = Vec::new();
        for desired in self.claim(index, &expansion)? {
            match self.decide(patch, desired, values.unready_dependency(step)).await {
                Ok(Some((target, verdict))) => writes.push(Write { desired, target, verdict }),
                Ok(None) => {}
                Err(stop) => self.fail(index, Some(desired.name.clone()), stop)?,
            }
        }
        let circular = self.circular(step, patch, values, &expansion, &writes).await;
        let circular = circular.inspect_err(|_| self.inventory.patches.note_unwritten())?;
        for Write { desired, .. } in writes.extract_if(.., |it| circular.contains(&it.desired.name)) {
            let message = "it reads a field that it sets, and a patch does not see its own fields, so it would go on \
                           to change or delete that value; set another field, or test only whether this one `is none`";
            self.fail(index, Some(desired.name.clone()), RenderError::new(patch.template.place(), message).into())?;
        }
        if self.parent.input().mode.keep_manifests {
            let shown = self.whole(&expansion).into_iter().filter(|it| !circular.contains(&it.name));
            shown.for_each(|it| self.journal.keep_manifest(&it.id, it.manifest.clone()));
        }
        if !writes.is_empty() {
            writes.iter().for_each(|it| _ = self.inventory.patches.announce(it.desired));
            self.prepare().await.inspect_err(|_| self.inventory.patches.note_unwritten())?;
        }
        for Write { desired, target, verdict } in writes {
            match self.apply(desired, target, verdict).await {
                Ok(()) => {}
                // The patch that it replaces must go first.
                Err(stop) if conflicts_only_with(&stop, &self.departing_managers(desired)) => {
                    self.journal.add_stop(Subject::Step(index, Some(desired.name.clone())), stop)?
                }
                Err(stop) => self.fail(index, Some(desired.name.clone()), stop)?,
            }
        }
        Ok(Evaluated { is_unready: self.journal.findings().len() > problems, ..Evaluated::default() })
    }

    fn fail(&mut self, index: StepIndex, target: Option<Name>, stop: Stop) -> Result<(), Stop> {
        self.inventory.patches.note_unwritten();
        Ok(self.journal.add_stop(Subject::Step(index, target), stop)?)
    }

    /// The managers of this parent's patches of the same target that have left the rule, or have its former name.
    fn departing_managers(&self, desired: &DesiredPatch) -> Vec<String> {
        let parent = self.parent.identity();
        let ids = self.inventory.patches.departing(parent, desired.key());
        let left = ids.flat_map(|id| parent.rule.names().map(move |rule| patch::manager(parent, rule, id)));
        left.chain(patch::former_managers(parent, &desired.id)).collect()
    }

    async fn template<'t>(&mut self, step: &'t Step, patch: &'t Patch) -> Result<PatchTemplate<'t>, Stop>
    where
        'a: 't,
    {
        let resource = self.world.resource(&patch.lookup.target.kind).await?;
        let parent_labels = self.parent.json()["metadata"]["labels"].clone();
        Ok(PatchTemplate { step, patch, resource, parent: self.parent.identity(), parent_labels })
    }

    /// Renders a patch without the fields of the rule's patches, and without those that are to be `taken`. `others` is
    /// how many targets count against the limit already.
    async fn expand(
        &mut self,
        step: &Step,
        patch: &Patch,
        values: &mut Values<'_>,
        taken: &[Taken<'_>],
        others: usize,
    ) -> Result<Expansion, Stop> {
        let whole = values.hide_patches(self.parent.as_templates_see_it(), self.parent.object(), taken);
        let expansion = match values.items(step, patch.lookup.each.as_ref(), patch.lookup.when.as_ref(), others) {
            Ok(Items::Each(contexts)) if contexts.is_empty() => Ok(Expansion::default()),
            Ok(Items::Each(contexts)) => self.template(step, patch).await.map(|it| it.render_all(contexts, values)),
            Ok(Items::Waiting(presence)) => {
                presence.awaited().map_or(Ok(Expansion::default()), |it| Err(Detail::Missing(it.clone()).into()))
            }
            Err(detail) => Err(detail.into()),
        };
        values.restore(whole);
        expansion
    }

    /// Marks the targets as wanted, reports the items that failed, and gives the patches that may be applied.
    fn claim<'e>(&mut self, index: StepIndex, expansion: &'e Expansion) -> Result<Vec<&'e DesiredPatch>, Stop> {
        expansion.patches.values().for_each(|it| self.inventory.patches.claim(&it.id, it.key()));
        if !expansion.unrendered.is_empty() {
            self.inventory.patches.note_unnamed(self.parent.identity().rule.steps[index].record_id());
        }
        for (name, detail) in expansion.problems.iter().cloned() {
            self.fail(index, name, detail.into())?;
        }
        Ok(self.whole(expansion))
    }

    fn whole<'e>(&self, expansion: &'e Expansion) -> Vec<&'e DesiredPatch> {
        let is_whole = |it: &&DesiredPatch| expansion.is_whole(&it.name, self.inventory.patches.entry(it).is_some());
        expansion.patches.values().filter(is_whole).collect()
    }

    /// The targets whose write would change what the patch renders, since it would no longer see the fields.
    async fn circular(
        &mut self,
        step: &Step,
        patch: &Patch,
        values: &mut Values<'_>,
        expansion: &Expansion,
        writes: &[Write<'_>],
    ) -> Result<HashSet<Name>, Stop> {
        let mut taken = Vec::new();
        for Write { desired, target, .. } in writes {
            let is_read = self.parent.identity().is(&desired.resource.kind, &desired.name)
                || values.observed().iter().any(|it| it.name == target.name && it.meta().uid == target.meta().uid);
            if is_read {
                // Only its managers tell which lists are merged by key, and the caches do not keep them.
                let fetched = fetch(self.world, &desired.resource, &desired.name).await?;
                let fields = Taken { desired, managers: fetched.map(|it| it.managed_fields).unwrap_or_default() };
                taken.extend(fields.is_seen(self.parent.identity().rule, target).then_some(fields));
            }
        }
        if taken.is_empty() {
            return Ok(HashSet::new());
        }
        // A budget of its own, so that no rule runs out of its budget for this.
        let budget = std::mem::take(values.budget());
        let later = self.expand(step, patch, values, &taken, 0).await;
        *values.budget() = budget;
        let is_same = match later {
            Ok(later) => later.is_same_as(expansion),
            Err(stop @ (Stop::Superseded | Stop::Problem(Detail::Request(_)))) => return Err(stop),
            Err(_) => false,
        };
        Ok(taken.iter().filter(|_| !is_same).map(|it| it.desired.name.clone()).collect())
    }

    /// Retention needs no template, so it takes effect on a patch that waits or fails, or whose parent is deleted.
    async fn retain_unrendered(&mut self, step: &Step, patch: &Patch, values: &mut Values<'_>) {
        let Some(delete) = patch.delete.as_ref().filter(|_| patch.has_templated_delete()) else { return };
        let template = self.template(step, patch).await.ok();
        // A name that is rendered without what it reads may be another object's.
        let template = template.filter(|_| values.presence(&step.inputs.steps).awaited().is_none());
        let whole = values.hide_patches(self.parent.as_templates_see_it(), self.parent.object(), &[]);
        for (context, said) in values.retentions(step, patch.lookup.each.as_ref(), delete) {
            if said == Some(true) {
                let target = template.as_ref().and_then(|it| it.name(&context, values.budget()));
                self.inventory.patches.retain(&step.record_id(), target.as_ref());
            }
        }
        values.restore(whole);
    }

    /// The target and the write, if one is due.
    async fn decide(
        &mut self,
        patch: &Patch,
        desired: &DesiredPatch,
        unready_dependency: Option<StepIndex>,
    ) -> Result<Option<(Arc<Object>, Verdict)>, Stop> {
        let (parent, kind) = (self.parent.identity(), &desired.resource.kind);
        let target = match parent.is(kind, &desired.name) {
            true => Some(self.parent.object().clone()),
            false => self.world.lookup(&patch.lookup, &Query::Name(desired.name.clone())).await?.pop(),
        };
        let patches = &mut self.inventory.patches;
        match &target {
            Some(target) => self.journal.saw(kind, target),
            None => patches.forget(&desired.id, desired.key()),
        }
        let action = patch::decide(&Situation {
            desired,
            target: target.as_deref(),
            entry: patches.entry(desired),
            parent,
            parent_is_paused: self.parent.is_paused(),
            parent_feeds_itself: self.memory.trace.rounds.is_endless(),
            unready_dependency,
            repair_delay: self.memory.repair_delay(&desired.key(), self.parent.input().now),
        });
        // Retention takes effect whatever holds the fields back.
        if patches.entry(desired).is_some() {
            patches.announce(desired);
        }
        match action {
            Action::Keep => Ok(None),
            Action::Apply(verdict) => Ok(target.map(|target| (target, verdict))),
            Action::Wait(detail) => Err(detail.into()),
        }
    }

    /// Nothing on a target leads back to the parent, so the record and the finalizer are stored before the fields are.
    async fn prepare(&mut self) -> Result<(), Stop> {
        let parent = self.parent.identity();
        if self.inventory.patches.needs_finalizer(parent) {
            self.parent.set_finalizer(self.world, Finalizer::Present).await?;
        }
        self.parent.store_admission(self.world).await?;
        if self.inventory.patches.entries().any(|it| it.target.applied.is_empty()) {
            self.parent.store_record(self.world, self.inventory.record(parent)).await?;
        }
        Ok(())
    }

    async fn apply(&mut self, desired: &DesiredPatch, mut before: Arc<Object>, verdict: Verdict) -> Result<(), Stop> {
        let (parent, resource) = (self.parent.identity(), &desired.resource);
        if parent.is(&resource.kind, &desired.name) {
            before = self.parent.object().clone();
        } else if verdict == Verdict::Repaired {
            self.parent.confirm(self.world).await?;
        }
        let manager = patch::manager(parent, &parent.rule.name, &desired.id);
        let mut result = self.send(resource, &desired.name, desired.body(&before), &manager, desired.force).await;
        // The same patch, under a former name of the rule, goes once this one shares its fields or clashes with them.
        let former = patch::former_managers(parent, &desired.id);
        if result.as_ref().err().is_none_or(|stop| conflicts_only_with(stop, &former))
            && self.withdraw_as(parent.rule.names().skip(1), &desired.id, resource, &before).await?
        {
            result = self.send(resource, &desired.name, desired.body(&before), &manager, desired.force).await;
        }
        let after = result?;
        self.journal.saw(&resource.kind, &after);
        self.inventory.patches.enter(desired, parent, &after);
        if after.version != before.version || after.text() != before.text() {
            self.note(verdict, &desired.id, resource, &desired.name);
        }
        Ok(())
    }

    fn note(&mut self, verdict: Verdict, id: &str, resource: &Resource, name: &Name) {
        self.journal.changed(verdict, id, &resource.kind, name);
        // A patch that is withdrawn again and again turns itself on and off, as by a default or a selector.
        if verdict != Verdict::Patched {
            self.memory.note_repair(&Key::new(&resource.kind, name), self.parent.input().now);
        }
        // Children may read these fields, and our own write wakes nothing.
        if self.parent.identity().is(&resource.kind, name) {
            self.journal.requeue_after(Duration::ZERO);
        }
    }

    async fn send(
        &mut self,
        resource: &Arc<Resource>,
        name: &Name,
        body: Value,
        manager: &str,
        force: bool,
    ) -> Result<Arc<Object>, Stop> {
        if resource.kind == self.parent.identity().resource.kind && name == self.parent.identity().name {
            return self.parent.apply_as(self.world, body, manager, force).await;
        }
        let verb = Verb::ApplyAs { body: &body, manager, force };
        Ok(self.world.send(Request { resource, name, verb }).await?.object)
    }

    /// Withdraws the fields that the patch has under these names of its rule, and tells whether it had any.
    async fn withdraw_as(
        &mut self,
        names: impl Iterator<Item = &str>,
        id: &str,
        resource: &Arc<Resource>,
        target: &Object,
    ) -> Result<bool, Stop> {
        let mut managers: Vec<_> = names.map(|rule| patch::manager(self.parent.identity(), rule, id)).collect();
        managers.retain(|manager| target.patches.iter().any(|it| *it.manager == **manager));
        for manager in &managers {
            // A cache that lags could show a parent from before it wanted this patch.
            self.parent.confirm(self.world).await?;
            self.parent.store_admission(self.world).await?;
            match self.send(resource, &target.name, patch::withdrawal(resource, target), manager, false).await {
                Err(Stop::Problem(Detail::Request(refusal))) if !refusal.invalid_fields().is_empty() => {
                    self.withdraw_rest(resource, &target.name, manager, &refusal).await?;
                    let subject = Subject::Withdrawing(resource.kind.clone(), target.name.clone());
                    let detail = Detail::Request(refusal);
                    self.journal.warn(&Notice::FieldsLeft(Finding { subject, reason: detail.reason(), detail }));
                }
                result => drop(result?),
            }
        }
        Ok(!managers.is_empty())
    }

    /// Withdraws all but the fields that the target is not valid without. Their old values are lost, so no wait helps.
    async fn withdraw_rest(
        &mut self,
        resource: &Arc<Resource>,
        name: &Name,
        manager: &str,
        refusal: &Unmasked<Failure>,
    ) -> Result<(), Stop> {
        let Some(target) = fetch(self.world, resource, name).await? else { return Ok(()) };
        let mut body = patch::withdrawal(resource, &target.object);
        let (live, paths) = (target.object.to_json(), refusal.invalid_fields());
        json::merge(&mut body, patched::required(&live, &target.managed_fields, manager, &paths));
        match self.send(resource, name, body, manager, false).await {
            Err(Stop::Problem(Detail::Request(refusal))) if !refusal.invalid_fields().is_empty() => Ok(()),
            result => result.map(drop),
        }
    }

    /// Takes a recorded patch's fields off its target, if that is still there.
    pub async fn withdraw(&mut self, entry: &Entry) -> Result<(), Stop> {
        let (parent, name) = (self.parent.identity(), &entry.name());
        let Some(resource) = recorded_resource(self.world, &entry.kind(), name).await? else { return Ok(()) };
        let target = match parent.is(&resource.kind, name) {
            true => Some(self.parent.input().parent.clone()),
            false => fetch(self.world, &resource, name).await?.map(|fetched| fetched.object),
        };
        let Some(target) = target else { return Ok(()) };
        self.journal.saw(&resource.kind, &target);
        if self.withdraw_as(parent.rule.names(), &entry.id, &resource, &target).await? {
            self.note(Verdict::Withdrawn, &entry.id, &resource, name);
        }
        Ok(())
    }
}
