//! The requests that bring one live object to its manifest, in the company of other field managers.
//!
//! Managers are changed only after a dry run has shown that the apply will then pass, and are put back if it does not.

use std::sync::Arc;

use serde_json::{Value, json};

use super::desired::Desired;
use super::stored::Kept;
use super::world::fetch;
use super::{World, clash, kept, refusal, successor};
use crate::object::merge::Extra;
use crate::object::{Failure, FailureKind, Fetched, Object, Verb, fields, json, merge};

pub(super) struct Writer<'w, W> {
    pub world: &'w mut W,
    pub desired: &'w Desired,
}

/// An object just read, with its managers.
struct Current {
    object: Arc<Object>,
    json: Value,
    managers: Vec<Value>,
}

impl Current {
    /// The merge patch that makes it `wanted`, if it is still as it was read.
    fn patch_to(&self, wanted: &Value) -> Value {
        let mut patch = json::merge_patch(&self.json, wanted).unwrap_or_default();
        patch["metadata"]["resourceVersion"] = self.json["metadata"]["resourceVersion"].clone();
        patch
    }
}

impl<W: World> Writer<'_, W> {
    /// `replicas` are those of the object that this one replaces.
    pub async fn create(&mut self, replicas: Option<i64>) -> Result<Arc<Object>, Failure> {
        let mut body = self.desired.manifest.clone();
        if let Some(replicas) = replicas.filter(|_| self.desired.ignores_replicas() && body["spec"].is_object()) {
            body["spec"]["replicas"] = replicas.into();
        }
        // No object has this version, so the apply creates or fails.
        body["metadata"]["resourceVersion"] = "1".into();
        self.send(Verb::Apply(&body)).await
    }

    /// Applies with a precondition, so that only the object that was judged is ever written.
    pub async fn apply(&mut self, live: &Object) -> Result<Arc<Object>, Failure> {
        self.send(Verb::Apply(&self.body(live))).await
    }

    fn body(&self, live: &Object) -> Value {
        let (desired, meta) = (self.desired, live.meta());
        let mut body = desired.manifest.clone();
        body["metadata"]["uid"] = meta.uid.into();
        // Values carried over from the live object must not be stale. Nor may an apply that is slow to arrive put back
        // the owner reference that an orphan deletion has just taken.
        if !desired.ignored.is_empty() || !desired.generated.is_empty() || desired.policy.is_witness {
            body["metadata"]["resourceVersion"] = meta.resource_version.into();
            let live = live.to_json();
            desired.ignored.iter().for_each(|path| path.copy(&live, &mut body));
        }
        body
    }

    pub async fn patch(&mut self, patch: &Value) -> Result<Arc<Object>, Failure> {
        match self.send(Verb::Patch(patch)).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Err(Failure::changed_meanwhile()),
            reply => reply,
        }
    }

    async fn send(&mut self, verb: Verb<'_>) -> Result<Arc<Object>, Failure> {
        Ok(self.world.send(self.desired.request(verb)).await?.object)
    }

    /// What the server would store. None if it would refuse that.
    async fn dry_run(&mut self, verb: Verb<'_>) -> Result<Option<Value>, Failure> {
        match self.send(verb).await {
            Err(failure) if matches!(failure.kind, FailureKind::Invalid | FailureKind::Forbidden) => Ok(None),
            reply => Ok(Some(reply?.to_json())),
        }
    }

    /// Whether admission refuses even a harmless change. That is a freeze, whatever it calls itself.
    pub async fn is_frozen(&mut self) -> Result<bool, Failure> {
        let patch = json!({"metadata": {"annotations": {"bylaw.dev/trial": ""}}});
        Ok(self.dry_run(Verb::DryRunPatch(&patch)).await?.is_none())
    }

    /// Reads the object's managers, and fails if it is no longer the object that was decided on.
    async fn read(&mut self, live: &Object) -> Result<Current, Failure> {
        let desired = self.desired;
        // Generated values were read from `live`, and a Secret has no generation to show that they changed.
        let is_same = |it: &Fetched| {
            it.object.meta().same_intent(&live.meta())
                && (desired.generated.is_empty() || it.object.version == live.version)
        };
        let fetched = fetch(self.world, &desired.resource, &desired.name).await?.filter(is_same);
        let Fetched { object, managed_fields } = fetched.ok_or_else(Failure::changed_meanwhile)?;
        Ok(Current { json: object.to_json(), object, managers: managed_fields })
    }

    /// The dry run of what an apply would do, if the object had these managers.
    fn trial(&self, current: &Current, managers: &[Value]) -> Value {
        current.patch_to(&merge::applied(&current.json, managers, &self.body(&current.object)))
    }

    async fn try_with(&mut self, current: &Current, managers: &[Value]) -> Result<Option<Value>, Failure> {
        self.dry_run(Verb::DryRunPatch(&self.trial(current, managers))).await
    }

    /// Whether an apply would be valid without these extras. If admission then refuses it, that is the error.
    async fn is_cured_without(&mut self, current: &Current, extras: &[Extra]) -> Result<bool, Failure> {
        let managers = merge::claim_all(&current.managers, &self.desired.manifest, extras);
        match self.send(Verb::DryRunPatch(&self.trial(current, &managers))).await {
            Err(failure) if failure.kind == FailureKind::Invalid && refusal::denial(&failure).is_none() => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Leaves out each of `suspects` that the cure does not need beside `others`.
    async fn fewest(
        &mut self,
        current: &Current,
        others: &[Extra],
        mut suspects: Vec<Extra>,
    ) -> Result<Vec<Extra>, Failure> {
        for suspect in suspects.clone() {
            let fewer: Vec<_> = suspects.iter().filter(|other| **other != suspect).cloned().collect();
            if !fewer.is_empty() && self.is_cured_without(current, &[others, &fewer].concat()).await? {
                suspects = fewer;
            }
        }
        Ok(suspects)
    }

    /// The fewest of these suspects, and of the fields within those, whose removal cures the refusal.
    async fn narrow(&mut self, current: &Current, suspects: Vec<Extra>) -> Result<Vec<Extra>, Failure> {
        let mut clashing = self.fewest(current, &[], suspects).await?;
        for whole in clashing.clone() {
            let parts = clash::parts(&whole, &current.json);
            let others: Vec<_> = clashing.iter().filter(|other| **other != whole).cloned().collect();
            if parts.len() > 1 && self.is_cured_without(current, &[&others[..], &parts].concat()).await? {
                let needed = self.fewest(current, &others, parts.clone()).await?;
                if needed.len() < parts.len() {
                    clashing = [others, needed].concat();
                }
            }
        }
        Ok(clashing)
    }

    async fn set_managers(&mut self, object: &Object, managers: &[Value]) -> Result<Arc<Object>, Failure> {
        let version = object.meta().resource_version;
        self.patch(&json!({"metadata": {"managedFields": managers, "resourceVersion": version}})).await
    }

    async fn apply_with(&mut self, current: &Current, managers: &[Value]) -> Result<Arc<Object>, Failure> {
        let claimed = self.set_managers(&current.object, managers).await?;
        let result = self.apply(&claimed).await;
        if result.is_err() {
            // The apply's failure is the one to report.
            let _ = self.set_managers(&claimed, &current.managers).await;
        }
        result
    }

    /// Applies to someone else's object, and removes what the manifest lacks if the server allows that.
    pub async fn adopt(&mut self, live: &Object) -> Result<Arc<Object>, Failure> {
        let current = self.read(live).await?;
        match fields::take_over(&current.managers, &self.desired.manifest) {
            Some(managers) if self.try_with(&current, &managers).await?.is_some() => {
                self.apply_with(&current, &managers).await
            }
            _ => self.apply(&current.object).await,
        }
    }

    /// Applies without the fewest added fields whose removal cures the refusal. None if there is no such cure.
    pub async fn apply_past_clashes(
        &mut self,
        live: &Object,
        refusal: &Failure,
    ) -> Result<Option<Arc<Object>>, Failure> {
        let (current, desired) = (self.read(live).await?, self.desired);
        let body = self.body(&current.object);
        let mut cleared = current.json.clone();
        let has_emptied =
            clash::clear_emptied(&mut cleared, &body, &merge::applied(&current.json, &current.managers, &body));
        if has_emptied && self.is_cured_without(&current, &[]).await? {
            let cleared = self.patch(&current.patch_to(&cleared)).await?;
            return self.apply(&cleared).await.map(Some);
        }
        let extras = merge::extras(&current.json, &current.managers, &body);
        for suspects in clash::suspects(desired.kind(), &refusal::invalid_fields(refusal), extras) {
            if self.is_cured_without(&current, &suspects).await? {
                let managers = merge::claim_all(&current.managers, &body, &self.narrow(&current, suspects).await?);
                return self.apply_with(&current, &managers).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Leaves other managers only what they added. Whoever restored or first made an object shares all its fields,
    /// and a shared field would not go when it leaves the rule.
    pub async fn regain(&mut self, applied: Arc<Object>) -> Result<Arc<Object>, Failure> {
        let (current, manifest) = (self.read(&applied).await?, &self.desired.manifest);
        // What comes back when all but the manifest is removed is a default, and no addition.
        let all_ours = fields::take_over(&current.managers, manifest).filter(|_| !self.desired.kind().holds_data());
        let bare = match all_ours {
            Some(managers) => self.try_with(&current, &managers).await?,
            None => None,
        };
        let mut bare = bare.unwrap_or_else(|| manifest.clone());
        ["metadata", "data", "binaryData", "status"].iter().for_each(|key| bare[key] = manifest[key].clone());
        match merge::disown(&current.managers, &current.json, &bare) {
            Some(managers) => self.set_managers(&current.object, &managers).await,
            None => Ok(applied),
        }
    }

    /// Removes the values that an apply dropped and the server kept, and gives those that it keeps even so.
    pub async fn remove_kept(
        &mut self,
        before: &Object,
        after: Arc<Object>,
    ) -> Result<(Arc<Object>, Vec<Kept>), Failure> {
        match kept::suspects(self.desired.kind(), before, &after) {
            suspects if suspects.is_empty() => Ok((after, Vec::new())),
            suspects => Box::pin(self.remove_suspects(suspects, after)).await,
        }
    }

    async fn remove_suspects(
        &mut self,
        mut suspects: Vec<merge::Members>,
        mut object: Arc<Object>,
    ) -> Result<(Arc<Object>, Vec<Kept>), Failure> {
        let (desired, mut live) = (self.desired, object.to_json());
        let fetched = fetch(self.world, &desired.resource, &desired.name).await?;
        let managers = fetched.map(|it| it.managed_fields).unwrap_or_default();
        let mut fresh = successor::trial(&desired.manifest, &live);
        fresh["metadata"]["name"] = Value::Null;
        fresh["metadata"]["generateName"] = "trial-".into();
        let fresh = self.dry_run(Verb::DryRunCreate(&fresh)).await?;
        suspects.retain(|members| !merge::is_theirs(&managers, members));

        let mut removable = suspects.clone();
        removable.retain(|members| fresh.is_none() || !kept::is_default(members, &live, fresh.as_ref()));
        // The object's controller is at work on the apply, so the precondition is its UID and not its version.
        if let Some(mut patch) = json::merge_patch(&live, &kept::without(&object, &managers, &removable)) {
            patch["metadata"]["uid"] = live["metadata"]["uid"].clone();
            match self.patch(&patch).await {
                Err(failure) if failure.kind == FailureKind::Invalid => {}
                patched => object = patched?,
            }
        }
        let before = std::mem::replace(&mut live, object.to_json());
        suspects.retain(|members| {
            merge::value_at(&live, members) == merge::value_at(&before, members)
                && !kept::is_default(members, &live, fresh.as_ref())
        });
        Ok((object, suspects.iter().filter_map(|members| kept::note(members, &live)).collect()))
    }
}
