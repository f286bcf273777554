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
    /// Of the child that it was made for.
    pub id: String,
    /// None if only the record knows of it.
    pub seen: Option<Arc<Object>>,
}

/// A wanted child that is not in place. What it may be meant to replace is not pruned.
pub(super) struct Unsettled<'a> {
    pub kind: &'a Kind,
    /// None while its name is not known, so that any object of its kind may be the one that it wants.
    pub id: Option<&'a str>,
}

impl<W: World> Pass<'_, W> {
    /// Everything that the record or a stamp ties to the parent.
    pub fn candidates(&mut self) -> BTreeMap<Key, Candidate> {
        let recorded = self.entries.iter().map(|(key, it)| {
            (key.clone(), Candidate { kind: it.kind(), name: it.name(), id: it.id.clone(), seen: None })
        });
        let stamped = self.world.stamped().into_iter().map(|(resource, object)| {
            let (kind, name) = (resource.kind.clone(), object.name.clone());
            let id = object.meta().stamp().map_or("", |stamp| stamp.child).into();
            (Key::new(&kind, &name), Candidate { kind, name, id, seen: Some(object) })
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
        unwanted.retain(|key, it| !self.claimed.contains(key) && !self.awaits_replacement(it));
        self.delete_all(unwanted).await.map(drop)
    }

    fn awaits_replacement(&self, old: &Candidate) -> bool {
        // An id that has left the rule may have become any other.
        let is_in_rule = self.rule.children().any(|(step, _)| step.id == old.id);
        let mut of_kind = self.unsettled.iter().filter(|new| new.kind.same_as(&old.kind));
        of_kind.any(|new| !is_in_rule || new.id.is_none_or(|id| id == old.id))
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

    /// False if what was seen of it rules that out.
    pub fn may_delete(&self, candidate: &Candidate) -> bool {
        candidate.seen.as_ref().is_none_or(|object| self.is_deletable(&candidate.kind, object, &object.meta()))
    }

    /// Deletes the object if it is provably ours. False if that must wait.
    async fn delete(&mut self, candidate: Candidate) -> Result<bool, Stop> {
        if !self.may_delete(&candidate) {
            return Ok(true);
        }
        let Candidate { kind, name, id, mut seen } = candidate;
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
                Ok(_) => self.changed(Verdict::Pruned, &id, &kind, &name),
                Err(failure) if failure.kind == FailureKind::NotFound => {}
                Err(failure) if failure.kind == FailureKind::Stale && attempts < 3 => continue,
                Err(failure) => return Err(failure.into()),
            }
            return Ok(true);
        }
    }
}
