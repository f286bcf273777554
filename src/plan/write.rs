//! Writing a child, and the ways out when a plain apply is refused.

use std::sync::Arc;

use serde_json::{Value, json};

use super::manifest::Wanted;
use super::pass::{Pass, Stop};
use super::{Change, Reason, Verdict, World};
use crate::kinds::Kind;
use crate::object::stamp::{self, STAMP_ANNOTATION};
use crate::object::{Failure, FailureKind, Fetched, Meta, Name, Object, Request, Resource, Verb, fields};
use crate::rule::Update;

fn is_invalid<T>(result: &Result<T, Failure>) -> bool {
    result.as_ref().is_err_and(|failure| failure.kind == FailureKind::Invalid)
}

fn stale() -> Failure {
    Failure::new(FailureKind::Stale, "it keeps changing while it is being written")
}

impl<W: World> Pass<'_, W> {
    pub async fn fetch(&mut self, resource: &Arc<Resource>, name: &Name) -> Result<Option<Fetched>, Failure> {
        match self.world.send(Request { resource, name, verb: Verb::Get }).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            reply => reply.map(Some),
        }
    }

    async fn send(&mut self, wanted: &Wanted<'_>, verb: Verb<'_>) -> Result<Fetched, Failure> {
        self.world.send(Request { resource: &wanted.resource, name: &wanted.name, verb }).await
    }

    pub fn changed(&mut self, verdict: Verdict, id: &str, kind: &Kind, name: &Name) {
        self.outcome.changes.push(Change { verdict, id: id.into(), kind: kind.clone(), name: name.clone() });
    }

    /// What must be stored on the parent before a child is, in case the engine dies in between.
    pub async fn prepare_write(&mut self, wanted: &Wanted<'_>) -> Result<(), Stop> {
        if !wanted.owned && !wanted.retained {
            self.hold().await?;
        }
        self.note_admission().await
    }

    /// Applies with a precondition, so that only the object that was judged is ever written.
    async fn put(&mut self, wanted: &Wanted<'_>, live: Option<&Object>) -> Result<Fetched, Failure> {
        let mut body = wanted.manifest.clone();
        match live {
            // No object has this version, so the apply creates or fails.
            None => body["metadata"]["resourceVersion"] = "1".into(),
            Some(live) => {
                let meta = live.meta();
                body["metadata"]["uid"] = meta.uid.into();
                // Values carried over from the live object must not be stale.
                if !wanted.ignored.is_empty() || !wanted.child.generate.is_empty() {
                    body["metadata"]["resourceVersion"] = meta.resource_version.into();
                    let live = live.to_json();
                    wanted.ignored.iter().for_each(|path| path.copy(&live, &mut body));
                }
            }
        }
        self.send(wanted, Verb::Apply(&body)).await
    }

    /// `live` comes with whether others may have changed it.
    pub async fn apply(
        &mut self,
        wanted: &Wanted<'_>,
        live: Option<(&Arc<Object>, bool)>,
        verdict: Verdict,
    ) -> Result<(Arc<Object>, Verdict), Stop> {
        let Some((live, touched)) = live else { return Ok((self.put(wanted, None).await?.object, verdict)) };
        let mut live = live.clone();
        let take_over = |entries: &[Value]| fields::take_over(entries, &wanted.manifest);
        // While another manager shares a field, it would not go when it leaves the rule.
        let is_new_to_us = live.managed.fingerprint.is_none() && !self.input.mode.assume_ours;
        let taken = is_new_to_us && self.rewrite_owners(wanted, &mut live, take_over).await?;
        let mut result = self.put(wanted, Some(&live)).await;
        if let Some(applied) = result.as_ref().ok().filter(|_| is_new_to_us && !taken) {
            // With no managers on record, the server has just made one up for all that was there.
            live = applied.object.clone();
            let is_made_up = live.managed.last_editor.as_deref() == Some("before-first-apply");
            if is_made_up && self.rewrite_owners(wanted, &mut live, take_over).await? {
                result = self.put(wanted, Some(&live)).await;
            }
        }
        if is_invalid(&result) && wanted.manifest["spec"]["strategy"]["type"] == "Recreate" {
            // The server defaulted `rollingUpdate`, and removes it only if it was ours.
            let defaulted =
                json!({"f:spec": {"f:strategy": {"f:rollingUpdate": {"f:maxSurge": {}, "f:maxUnavailable": {}}}}});
            let claim = |entries: &[Value]| Some(fields::claim(entries.to_vec(), &wanted.manifest, defaulted));
            if !live.to_json()["spec"]["strategy"]["rollingUpdate"].is_null()
                && self.rewrite_owners(wanted, &mut live, claim).await?
            {
                result = self.put(wanted, Some(&live)).await;
            }
        }
        // Their port or `valueFrom` cannot stand beside ours, and goes only if it is ours to drop.
        if is_invalid(&result) && touched && self.rewrite_owners(wanted, &mut live, take_over).await? {
            result = self.put(wanted, Some(&live)).await;
        }
        if is_invalid(&result) && wanted.child.update == Update::Recreate && verdict != Verdict::Adopted {
            return Ok((self.recreate(wanted, &live).await?, Verdict::Recreated));
        }
        Ok((result?.object, verdict))
    }

    /// Replaces the object's `managedFields`, if `rewrite` gives new ones.
    async fn rewrite_owners(
        &mut self,
        wanted: &Wanted<'_>,
        live: &mut Arc<Object>,
        rewrite: impl FnOnce(&[Value]) -> Option<Vec<Value>> + Send,
    ) -> Result<bool, Failure> {
        let fetched = self.fetch(&wanted.resource, &wanted.name).await?;
        let fetched = fetched.filter(|it| it.object.meta().same_intent(&live.meta())).ok_or_else(stale)?;
        // Generated values were read from `live`, and a Secret has no generation to show that they changed.
        if !wanted.child.generate.is_empty() && fetched.object.version != live.version {
            return Err(stale());
        }
        let Some(entries) = rewrite(&fetched.managed_fields) else { return Ok(false) };
        let patch =
            json!({"metadata": {"managedFields": entries, "resourceVersion": fetched.object.meta().resource_version}});
        *live = self.send(wanted, Verb::Patch(&patch)).await?.object;
        Ok(true)
    }

    async fn recreate(&mut self, wanted: &Wanted<'_>, live: &Object) -> Result<Arc<Object>, Stop> {
        // An immutable field and an invalid one are refused alike, but only a valid manifest gets as far as "it exists".
        match self.send(wanted, Verb::DryRunCreate(&wanted.manifest)).await {
            Err(failure) if failure.kind == FailureKind::Stale => {}
            Err(failure) => return Err(failure.into()),
            Ok(_) => return Err(stale().into()),
        }
        if let Some(delay) = self.input.hold_deletes {
            self.again_in(delay);
            return Err(Stop::problem(Reason::Waiting, "it will be made anew once the rule's file has settled"));
        }
        self.confirm().await?;
        let meta = live.meta();
        self.send(wanted, Verb::Delete { uid: &meta.uid, version: &meta.resource_version }).await?;
        self.entries.remove(&wanted.key);
        Ok(self.put(wanted, None).await?.object)
    }

    /// The patch that gives `live` the engine's labels, annotations and owner reference, if it lacks any.
    pub fn marks_patch(&self, wanted: &Wanted, live: &Object) -> Option<Value> {
        let (have, want) = (live.to_json()["metadata"].take(), &wanted.manifest["metadata"]);
        let labels =
            [stamp::MANAGED_BY_LABEL, stamp::RULE_LABEL, stamp::CHILD_LABEL, stamp::PARENT_LABEL, stamp::SHARD_LABEL];
        let mut patch = json!({});
        for (part, keys) in [("labels", &labels[..]), ("annotations", &[STAMP_ANNOTATION, stamp::DELETE_ANNOTATION])] {
            for key in keys.iter().filter(|key| have[part][key] != want[part][key]) {
                patch[part][key] = want[part][key].clone();
            }
        }
        let meta = live.meta();
        let ours = meta.controller().filter(|owner| self.is_parent(owner));
        if ours.map(|owner| &*owner.uid) != wanted.owned.then(|| self.parent.uid()) || self.is_chained(wanted, &meta) {
            let owners = have["ownerReferences"].as_array().into_iter().flatten();
            let others = owners.filter(|owner| owner["controller"] != true && owner["uid"] != self.parent.uid());
            patch["ownerReferences"] = others.cloned().chain(wanted.owned.then(|| self.owner_reference())).collect();
        }
        (patch != json!({}) && !self.input.mode.assume_ours).then(|| {
            patch["resourceVersion"] = have["resourceVersion"].clone();
            json!({"metadata": patch})
        })
    }

    /// Whether a child that must outlive the parent would be collected with it.
    fn is_chained(&self, wanted: &Wanted, meta: &Meta) -> bool {
        wanted.retained && meta.owner_references.iter().any(|owner| owner.uid == self.parent.uid())
    }

    /// Makes sure that a retained child is so. Its apply may have been held back or refused, and cannot remove an
    /// owner reference that another field manager wrote.
    pub async fn secure(&mut self, wanted: &Wanted<'_>, live: &mut Arc<Object>) -> Result<(), Stop> {
        let meta = live.meta();
        let is_at_risk = self.is_chained(wanted, &meta) || !meta.is_retained(&wanted.resource.kind);
        if is_at_risk && !meta.uid.is_empty() && !meta.is_deleting() && !self.parent.is_paused() {
            *live = self.mend_marks(wanted, live, Verdict::Updated).await?;
        }
        Ok(())
    }

    /// Changes nothing of the object but what marks it as ours.
    pub async fn mend_marks(
        &mut self,
        wanted: &Wanted<'_>,
        live: &Arc<Object>,
        verdict: Verdict,
    ) -> Result<Arc<Object>, Stop> {
        let Some(patch) = self.marks_patch(wanted, live) else { return Ok(live.clone()) };
        self.confirm().await?;
        self.prepare_write(wanted).await?;
        let mended = match self.send(wanted, Verb::Patch(&patch)).await {
            Err(failure) if failure.kind == FailureKind::NotFound => return Err(stale().into()),
            reply => reply?.object,
        };
        self.changed(verdict, &wanted.step.id, &wanted.resource.kind, &wanted.name);
        Ok(mended)
    }
}
