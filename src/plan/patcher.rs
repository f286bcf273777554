//! Applying one step's patches, and withdrawing a patch.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::expand::{Evaluated, Items, PatchTemplate, Values, check_name};
use super::inventory::Inventory;
use super::journal::Journal;
use super::parent::{Finalizer, Parent};
use super::patch::{self, Action, DesiredPatch, Situation};
use super::problem::{Detail, StepIndex, Stop, Subject};
use super::record::{Entry, Key};
use super::world::fetch;
use super::{Memory, Query, Verdict, World};
use crate::object::{FailureKind, Name, Object, Request, Resource, Verb, json};
use crate::rule::Patch;
use crate::template::RenderError;

pub(super) struct Patcher<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub inventory: &'r mut Inventory,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
}

impl<W: World> Patcher<'_, '_, W> {
    pub async fn step(&mut self, index: StepIndex, patch: &Patch, values: &mut Values<'_>) -> Result<Evaluated, Stop> {
        if self.parent.is_deleting() {
            return Ok(Evaluated::default());
        }
        let (step, problems) = (&self.parent.identity().rule.steps[index], self.journal.findings().len());
        let whole = values.hide_patches(self.parent.as_templates_see_it(), self.parent.object());
        let wanted = self.expand(index, patch, values).await;
        values.restore(whole);
        let wanted = wanted.inspect_err(|_| self.inventory.patches.note_unnamed(step.record_id()))?;

        let mut writes = Vec::new();
        for desired in wanted {
            if self.parent.input().mode.keep_manifests {
                self.journal.keep_manifest(&desired.id, desired.manifest.clone());
            }
            match self.decide(patch, &desired, values.unready_dependency(step)).await {
                Ok(Some((target, verdict))) => {
                    self.inventory.patches.announce(&desired);
                    writes.push((desired, target, verdict));
                }
                Ok(None) => {}
                Err(stop) => self.fail(index, Some(desired.name), stop)?,
            }
        }
        if !writes.is_empty() {
            self.prepare().await.inspect_err(|_| self.inventory.patches.note_unwritten())?;
        }
        for (desired, target, verdict) in writes {
            if let Err(stop) = self.apply(&desired, target, verdict).await {
                self.fail(index, Some(desired.name), stop)?;
            }
        }
        Ok(Evaluated { is_unready: self.journal.findings().len() > problems, ..Evaluated::default() })
    }

    fn fail(&mut self, index: StepIndex, target: Option<Name>, stop: Stop) -> Result<(), Stop> {
        // What it conflicts with may be the patch that it replaces.
        if !stop.is_failure(FailureKind::FieldConflict) {
            self.inventory.patches.note_unwritten();
        }
        Ok(self.journal.add_stop(Subject::Step(index, target), stop)?)
    }

    /// One patch for each target whose items could all be rendered: an apply without one would withdraw its fields.
    async fn expand(
        &mut self,
        index: StepIndex,
        patch: &Patch,
        values: &mut Values<'_>,
    ) -> Result<Vec<DesiredPatch>, Stop> {
        let (parent, lookup) = (self.parent.identity(), &patch.lookup);
        let (step, id) = (&parent.rule.steps[index], parent.rule.steps[index].record_id());
        let contexts =
            match values.items(step, lookup.each.as_ref(), lookup.when.as_ref(), self.inventory.patches.claims())? {
                Items::Each(contexts) if contexts.is_empty() => return Ok(Vec::new()),
                Items::Each(contexts) => contexts,
                Items::Waiting(presence) => {
                    return presence.awaited().map_or(Ok(Vec::new()), |it| Err(Detail::Missing(it.clone()).into()));
                }
            };
        let template = PatchTemplate { step, patch, resource: self.world.resource(&lookup.target.kind).await?, parent };
        let (public_names, outer) = (values.public_names(step), values.context().clone());
        let (mut wanted, mut incomplete) = (BTreeMap::<Name, DesiredPatch>::new(), HashSet::new());
        for context in contexts {
            let is_public = context.as_ref().is_ok_and(|context| public_names.allow(step, context));
            let rendered = context.as_ref().map_err(Detail::clone).and_then(|context| {
                let rendered =
                    public_names.check(step, context).and_then(|()| template.render(context, values.budget()));
                rendered.and_then(|it| self.check_selector(patch, it)).map_err(|error| values.explain(error, context))
            });
            let (name, detail) = match rendered {
                Ok(desired) => {
                    let name = desired.name.clone();
                    self.inventory.patches.claim(&id, desired.key());
                    let agrees = match wanted.get_mut(&name) {
                        Some(earlier) => earlier.absorb(desired),
                        None => wanted.insert(name.clone(), desired).is_none(),
                    };
                    if agrees {
                        continue;
                    }
                    (Some(name), Detail::ItemsDisagree)
                }
                Err(detail) => {
                    self.inventory.patches.note_unnamed(id.clone());
                    let name = template.name(context.as_ref().unwrap_or(&outer), values.budget());
                    incomplete.extend(name.clone());
                    (name.filter(|_| is_public), detail)
                }
            };
            incomplete.extend(name.clone());
            self.fail(index, name, detail.into())?;
        }
        Ok(wanted.into_values().filter(|it| !incomplete.contains(&it.name)).collect())
    }

    /// A parent that left the selector by its own patch would have that withdrawn, and come back, for ever.
    fn check_selector(&self, patch: &Patch, desired: DesiredPatch) -> Result<DesiredPatch, RenderError> {
        let parent = self.parent.identity();
        if parent.is(&desired.resource.kind, &desired.name) && !desired.retain {
            let mut patched = serde_json::json!({"metadata": self.parent.json()["metadata"]});
            json::merge(&mut patched, desired.manifest.clone());
            if !parent.rule.watch.selector.matches_object(&patched) {
                let message = "these labels would take the parent out of `watch.selector`, which withdraws them; \
                               say `delete: retain` if they are to stay";
                return Err(RenderError::new(patch.template.place(), message));
            }
        }
        Ok(desired)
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
        if result.as_ref().err().is_none_or(|stop| stop.is_failure(FailureKind::FieldConflict))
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
            self.send(resource, &target.name, patch::withdrawal(resource, target), manager, false).await?;
        }
        Ok(!managers.is_empty())
    }

    /// Takes a recorded patch's fields off its target, if that is still there.
    pub async fn withdraw(&mut self, entry: &Entry) -> Result<(), Stop> {
        let (parent, name) = (self.parent.identity(), &entry.name());
        let resource = match self.world.resource(&entry.kind()).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => return Ok(()),
            resource => resource?,
        };
        // Whoever can edit the parent may be able to edit its record, so that must not lead the engine to odd places.
        if check_name(&resource, name).is_err() || resource.namespaced == name.namespace().is_empty() {
            return Ok(());
        }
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
