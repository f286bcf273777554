//! Deleting children that are no longer wanted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pass::{Pass, Stop, Superseded};
use super::record::Key;
use super::{Reason, Verdict, World};
use crate::kinds::Kind;
use crate::object::{FailureKind, Name, Object, Request, Verb};

/// An object that may be a child.
pub(super) struct Candidate {
    pub kind: Kind,
    pub name: Name,
    /// None if only the record knows of it.
    pub seen: Option<Arc<Object>>,
}

impl<W: World> Pass<'_, W> {
    /// Everything that the record or a stamp ties to the parent.
    pub fn candidates(&mut self) -> BTreeMap<Key, Candidate> {
        let recorded = self
            .entries
            .iter()
            .map(|(key, it)| (key.clone(), Candidate { kind: it.kind(), name: it.name(), seen: None }));
        let stamped = self.world.stamped().into_iter().map(|(resource, object)| {
            let (kind, name) = (resource.kind.clone(), object.name.clone());
            (Key::new(&kind, &name), Candidate { kind, name, seen: Some(object) })
        });
        recorded.chain(stamped).collect()
    }

    pub async fn prune(&mut self) -> Result<(), Superseded> {
        // A template that failed might have wanted anything.
        if self.parent.is_paused() || self.outcome.problems.iter().any(|problem| problem.reason == Reason::RenderFailed)
        {
            return Ok(());
        }
        let mut unwanted = self.candidates();
        unwanted.retain(|key, it| {
            !self.claimed.contains(key) && !self.unsettled_kinds.iter().any(|kind| kind.same_as(&it.kind))
        });
        self.delete_all(unwanted).await.map(drop)
    }

    /// False if a deletion must wait.
    pub async fn delete_all(&mut self, candidates: BTreeMap<Key, Candidate>) -> Result<bool, Superseded> {
        let mut done = true;
        for (key, candidate) in candidates {
            let label = format!("pruning {} {}", candidate.kind.name, candidate.name);
            match self.delete(candidate).await {
                Ok(true) => drop(self.entries.remove(&key)),
                Ok(false) => done = false,
                Err(stop) => self.note_as(&label, false, stop)?,
            }
        }
        Ok(done)
    }

    /// Deletes the object if it is provably ours. False if that must wait.
    async fn delete(&mut self, Candidate { kind, name, mut seen }: Candidate) -> Result<bool, Stop> {
        if seen.as_ref().is_some_and(|object| !self.is_deletable(&kind, object, &object.meta())) {
            return Ok(true);
        }
        if let Some(delay) = self.input.hold_deletes {
            self.again_in(delay);
            return Ok(false);
        }
        let resource = match self.world.resource(&kind).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => return Ok(true),
            resource => resource?,
        };
        // Whoever can edit the parent can edit its record, so it must not lead the engine to odd places.
        if super::manifest::check_name(&resource, &name).is_err() || resource.namespaced == name.namespace().is_empty()
        {
            return Ok(true);
        }
        let mut attempts = 0;
        loop {
            let object = match seen.take() {
                Some(object) => Some(object),
                None => self.fetch(&resource, &name).await?.map(|fetched| fetched.object),
            };
            let Some(object) = object else { return Ok(true) };
            let meta = object.meta();
            if !self.is_deletable(&kind, &object, &meta) {
                return Ok(true);
            }
            // A cache that lags, on a new leader say, could show a parent from before it wanted this child.
            self.confirm().await?;
            self.note_admission().await?;
            let verb = Verb::Delete { uid: &meta.uid, version: &meta.resource_version };
            attempts += 1;
            match self.world.send(Request { resource: &resource, name: &name, verb }).await {
                Ok(_) => self.changed(Verdict::Pruned, meta.stamp().map_or("", |stamp| stamp.child), &kind, &name),
                Err(failure) if failure.kind == FailureKind::NotFound => {}
                Err(failure) if failure.kind == FailureKind::Stale && attempts < 3 => continue,
                Err(failure) => return Err(failure.into()),
            }
            return Ok(true);
        }
    }
}
