//! Carrying out the write that was decided on, with the remedies for a refusal.

use std::sync::Arc;

use super::decide::{self, Extent, Remedy, Situation, Write};
use super::delete::Deleter;
use super::desired::Desired;
use super::journal::Journal;
use super::parent::{Finalizer, Parent};
use super::problem::{Detail, Stop};
use super::stored::Kept;
use super::writer::Writer;
use super::{Verdict, World, marks, refusal};
use crate::object::{Failure, FailureKind, Object};

/// What a write did.
pub(super) enum Applied {
    /// The object as the server now holds it, and the values that it kept though the rule dropped them.
    Written(Arc<Object>, Vec<Kept>),
    /// The old object was deleted, and the new one is yet to be created.
    Deleted,
    /// Nothing yet: the record must first have these replicas, for the successor.
    NoteReplicas(i64),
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
                None => return Ok(Applied::Written(live.clone(), Vec::new())),
                patch => patch,
            },
            None => None,
        };
        if write.confirm_parent {
            self.parent.confirm(self.world).await?;
        }
        // These must be stored on the parent before a child is, in case the engine dies in between.
        if desired.policy.disposal.needs_finalizer() {
            self.parent.set_finalizer(self.world, Finalizer::Present).await?;
        }
        self.parent.store_admission(self.world).await?;

        let applied = match (patch, live) {
            (Some(patch), _) => Applied::Written(self.writer(desired).patch(&patch).await?, Vec::new()),
            (None, Some(live)) => Box::pin(self.update(situation, write, live)).await?,
            (None, None) => Applied::Written(
                self.writer(desired).create(situation.notes.and_then(|it| it.replicas)).await?,
                Vec::new(),
            ),
        };
        if let Applied::Written(object, _) = &applied {
            self.journal.saw(desired.kind(), object);
        }
        Ok(applied)
    }

    fn writer<'w>(&'w mut self, desired: &'w Desired) -> Writer<'w, W> {
        Writer { world: self.world, desired }
    }

    async fn update(&mut self, situation: &Situation<'_>, write: &Write, live: &Object) -> Result<Applied, Stop> {
        let (desired, is_adopting) = (situation.desired, write.verdict == Verdict::Adopted);
        let mut writer = self.writer(desired);
        let mut result = if is_adopting { Box::pin(writer.adopt(live)).await } else { writer.apply(live).await };
        let mut tried = None;
        while let Err(refusal) = &result {
            let Some(remedy) = decide::after_refusal(situation, refusal, tried) else { break };
            match remedy {
                Remedy::RemoveClashes => match Box::pin(self.writer(desired).apply_past_clashes(live, refusal)).await {
                    Ok(None) => {}
                    Ok(Some(object)) => result = Ok(object),
                    Err(failure) => result = Err(failure),
                },
                Remedy::Replace
                    if refusal::denial(refusal).is_some() && Box::pin(self.writer(desired).is_frozen()).await? => {}
                Remedy::Replace => {
                    let replicas = live.to_json()["spec"]["replicas"].as_i64().filter(|_| desired.ignores_replicas());
                    if let Some(replicas) = replicas.filter(|_| situation.notes.and_then(|it| it.replicas) != replicas)
                    {
                        return Ok(Applied::NoteReplicas(replicas));
                    }
                    let mut deleter = Deleter { world: self.world, parent: self.parent, journal: self.journal };
                    return Box::pin(deleter.make_way(desired, live)).await.map(|()| Applied::Deleted);
                }
                Remedy::Explain(obstacle) => return Err(Detail::NotReplaced(refusal.clone().into(), obstacle).into()),
            }
            tried = Some(remedy);
        }
        let mut object = result.map_err(|failure| match refusal::denial(&failure) {
            // Whatever its code, admission has forbidden a change.
            Some(_) if failure.kind == FailureKind::Invalid => Failure { kind: FailureKind::Forbidden, ..failure },
            _ => failure,
        })?;
        // What follows reads what the apply has stored, and a preview stores nothing.
        let is_stored = !self.parent.input().mode.assume_ready && !situation.parent.owns_everything;
        let mut writer = self.writer(desired);
        // With no managers on record, the server has just made one up for all that was there.
        if is_stored && is_adopting && object.managed.last_editor.as_deref() == Some("before-first-apply") {
            object = Box::pin(writer.adopt(&object)).await?;
        }
        if is_stored && (live.managed.fingerprint.is_none() || object.provenance.shares_stamp) {
            object = Box::pin(writer.regain(object)).await?;
        }
        let (object, kept) = writer.remove_kept(situation.before_failed_update.unwrap_or(live), object).await?;
        Ok(Applied::Written(object, kept))
    }
}

/// The write that follows [`Applied::Deleted`].
pub(super) const CREATE_SUCCESSOR: Write =
    Write { verdict: Verdict::Recreated, extent: Extent::Manifest, confirm_parent: false };
