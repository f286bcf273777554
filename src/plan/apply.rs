//! Carrying out the write that was decided on, with the remedies for a refusal.

use std::sync::Arc;

use serde_json::{Value, json};

use super::decide::{self, Extent, Remedy, Situation, Write};
use super::delete::Deleter;
use super::desired::{Desired, Disposal};
use super::journal::Journal;
use super::parent::{Finalizer, Parent};
use super::problem::Stop;
use super::world::fetch;
use super::{Verdict, World, marks};
use crate::object::{Failure, FailureKind, Object, Verb, fields};

/// What a write did.
pub(super) enum Applied {
    /// The object as the server now holds it.
    Written(Arc<Object>),
    /// The old object was deleted, and the new one is yet to be created.
    Deleted,
}

pub(super) struct Applier<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub journal: &'r mut Journal<'a>,
}

impl<W: World> Applier<'_, '_, W> {
    pub async fn write(&mut self, situation: &Situation<'_>, write: &Write) -> Result<Applied, Stop> {
        let Situation { desired, live, .. } = *situation;
        let patch = match live.filter(|_| write.extent == Extent::Marks) {
            Some(live) => match marks::patch(desired, situation.parent, live) {
                None => return Ok(Applied::Written(live.clone())),
                patch => patch,
            },
            None => None,
        };
        if write.confirm_parent {
            self.parent.confirm(self.world).await?;
        }
        // These must be stored on the parent before a child is, in case the engine dies in between.
        if desired.policy.disposal == Disposal::Finalizer {
            self.parent.set_finalizer(self.world, Finalizer::Present).await?;
        }
        self.parent.store_admission(self.world).await?;

        let applied = match (patch, live) {
            (Some(patch), _) => Applied::Written(self.patch(desired, &patch).await?),
            (None, Some(live)) => Box::pin(self.update(situation, write, live.clone())).await?,
            (None, None) => Applied::Written(self.apply(desired, None).await?),
        };
        if let Applied::Written(object) = &applied {
            self.journal.saw(desired.kind(), object);
        }
        Ok(applied)
    }

    async fn update(
        &mut self,
        situation: &Situation<'_>,
        write: &Write,
        mut live: Arc<Object>,
    ) -> Result<Applied, Stop> {
        let desired = situation.desired;
        let take_over = |entries: &[Value]| fields::take_over(entries, &desired.manifest);
        // While another manager shares a field, it would not go when it leaves the rule.
        let is_new_to_us = live.managed.fingerprint.is_none() && !situation.parent.owns_everything;
        let is_taken_over = is_new_to_us && self.rewrite_managers(desired, &mut live, take_over).await?;
        let mut result = self.apply(desired, Some(&live)).await;
        if let Some(applied) = result.as_ref().ok().filter(|_| is_new_to_us && !is_taken_over) {
            // With no managers on record, the server has just made one up for all that was there.
            live = applied.clone();
            let is_made_up = live.managed.last_editor.as_deref() == Some("before-first-apply");
            if is_made_up && self.rewrite_managers(desired, &mut live, take_over).await? {
                result = self.apply(desired, Some(&live)).await;
            }
        }
        let mut tried = None;
        while let Some(remedy) = result.as_ref().err().and_then(|it| decide::after_refusal(situation, write, it, tried))
        {
            tried = Some(remedy);
            let is_prepared = match remedy {
                Remedy::ClaimRollingUpdate => {
                    let owned = json!({"f:maxSurge": {}, "f:maxUnavailable": {}});
                    let owned = json!({"f:spec": {"f:strategy": {"f:rollingUpdate": owned}}});
                    let claim = |entries: &[Value]| Some(fields::claim(entries.to_vec(), &desired.manifest, owned));
                    self.rewrite_managers(desired, &mut live, claim).await?
                }
                Remedy::TakeOverFields => self.rewrite_managers(desired, &mut live, take_over).await?,
                Remedy::Recreate => {
                    let mut deleter = Deleter { world: self.world, parent: self.parent, journal: self.journal };
                    return deleter.make_way(desired, &live).await.map(|()| Applied::Deleted);
                }
            };
            if is_prepared {
                result = self.apply(desired, Some(&live)).await;
            }
        }
        Ok(Applied::Written(result?))
    }

    /// Applies with a precondition, so that only the object that was judged is ever written.
    async fn apply(&mut self, desired: &Desired, live: Option<&Object>) -> Result<Arc<Object>, Failure> {
        let mut body = desired.manifest.clone();
        match live {
            // No object has this version, so the apply creates or fails.
            None => body["metadata"]["resourceVersion"] = "1".into(),
            Some(live) => {
                let meta = live.meta();
                body["metadata"]["uid"] = meta.uid.into();
                // Values carried over from the live object must not be stale.
                if !desired.ignored.is_empty() || !desired.generated.is_empty() {
                    body["metadata"]["resourceVersion"] = meta.resource_version.into();
                    let live = live.to_json();
                    desired.ignored.iter().for_each(|path| path.copy(&live, &mut body));
                }
            }
        }
        Ok(self.world.send(desired.request(Verb::Apply(&body))).await?.object)
    }

    async fn patch(&mut self, desired: &Desired, patch: &Value) -> Result<Arc<Object>, Failure> {
        match self.world.send(desired.request(Verb::Patch(patch))).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Err(Failure::changed_meanwhile()),
            reply => Ok(reply?.object),
        }
    }

    /// Replaces the object's `managedFields`, if `rewrite` gives new ones, and tells whether it did.
    async fn rewrite_managers(
        &mut self,
        desired: &Desired,
        live: &mut Arc<Object>,
        rewrite: impl FnOnce(&[Value]) -> Option<Vec<Value>> + Send,
    ) -> Result<bool, Failure> {
        let fetched = fetch(self.world, &desired.resource, &desired.name).await?;
        // Generated values were read from `live`, and a Secret has no generation to show that they changed.
        let is_same = |now: &Object| {
            now.meta().same_intent(&live.meta()) && (desired.generated.is_empty() || now.version == live.version)
        };
        let fetched = fetched.filter(|it| is_same(&it.object)).ok_or_else(Failure::changed_meanwhile)?;
        let Some(entries) = rewrite(&fetched.managed_fields) else { return Ok(false) };
        let version = fetched.object.meta().resource_version;
        *live =
            self.patch(desired, &json!({"metadata": {"managedFields": entries, "resourceVersion": version}})).await?;
        Ok(true)
    }
}

/// The write that follows [`Applied::Deleted`].
pub(super) const CREATE_SUCCESSOR: Write =
    Write { verdict: Verdict::Recreated, extent: Extent::Manifest, confirm_parent: false, may_have_drifted: false };
