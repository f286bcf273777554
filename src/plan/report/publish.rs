//! Writing the report to the parent, and taking it off again.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::conditions::{self, generation};
use super::declared::Declared;
use super::listing;
use crate::object::digest::{Digest, hex};
use crate::object::stamp::Stamp;
use crate::object::{FailureKind, json};
use crate::plan::journal::{Journal, Notice};
use crate::plan::parent::{Annotation, Finalizer, Parent, StatusWrite};
use crate::plan::problem::{Detail, Requeue, Stop, Subject, Superseded};
use crate::plan::record::Record;
use crate::plan::stored::Stored;
use crate::plan::{Memory, World};
use crate::rule::{ENGINE_CONDITIONS, RECORD_FIELD};

/// A CRD's new schema takes a moment to hold, so a write that loses fields is tried this often.
const MAX_DROPPED_WRITES: u8 = 3;

pub struct Reporter<'r, 'a, W> {
    pub world: &'r mut W,
    pub parent: &'r mut Parent<'a>,
    pub journal: &'r mut Journal<'a>,
    pub memory: &'r mut Memory,
}

impl<W: World> Reporter<'_, '_, W> {
    /// Gives the record, if it was stored. If not, it is kept in memory.
    pub async fn publish(
        &mut self,
        mut stored: Stored,
        mut declared: Declared,
        finalizer: Finalizer,
    ) -> Result<Option<Stored>, Superseded> {
        let identity = self.parent.identity();
        if identity.rule.writes_status() && !identity.resource.has_status {
            self.journal.warn_once(Notice::NoStatusSubresource);
        }
        for overridden in identity.rule.renames.overridden(&self.parent.json()["spec"]) {
            self.journal.warn_once(Notice::Overridden(overridden));
        }
        let result = match self.write(&mut stored, &declared, finalizer).await {
            // A field of the wrong type must not keep the conditions from saying so.
            Err(stop) if stop.is_failure(FailureKind::Invalid) && !declared.fields().is_empty() => {
                self.journal.add_stop(Subject::Status, stop)?;
                declared.drop_fields();
                Box::pin(self.write(&mut stored, &declared, finalizer)).await
            }
            result => result,
        };
        let Err(stop) = result else { return Ok(Some(stored)) };
        let noted = self.journal.add_stop(Subject::Parent, stop);
        if noted.is_ok() {
            stored.record.said = self.journal.send_unsaid(&stored.record.said);
        }
        self.memory.unsaved = Some((identity.uid.clone(), stored));
        noted.map(|()| None)
    }

    async fn write(&mut self, stored: &mut Stored, declared: &Declared, finalizer: Finalizer) -> Result<(), Stop> {
        let (input, identity) = (self.parent.input(), self.parent.identity());
        self.journal.set_state(conditions::state(self.journal.problems()));
        stored.record.said = self.journal.send_unsaid(&stored.record.said);
        stored.extras.problems = listing::list(identity.rule, self.journal.problems(), stored);
        let is_sealed =
            !input.record_in_status && (stored.extras.problems.is_some() || !stored.extras.patches.is_empty());
        stored.extras.seal = is_sealed.then(|| Stamp::seal(&identity.resource.kind, identity.name));
        let annotation = if input.record_in_status { Annotation::Leave } else { Annotation::Set(stored) };
        self.parent.write_metadata(self.world, finalizer, annotation).await?;

        let mut status = self.status(Some(declared));
        if stored.extras.defaulted_status.is_some()
            && stored.extras.defaulted_status == Some(self.defaults_hash(declared))
        {
            status.retain(|key, _| !declared.fields().contains_key(key));
            status.extend(self.parent.status().into_iter().filter(|(key, _)| declared.fields().contains_key(key)));
        }
        if input.mode.keep_manifests {
            let mut shown = status.clone();
            shown.remove(RECORD_FIELD);
            self.journal.keep_status(shown.into());
        }
        if input.record_in_status {
            status.insert(RECORD_FIELD.into(), stored.clone().into_json());
        }
        let news = declared.conditions().iter().filter(|it| it.is_news(self.parent));
        let news: Vec<Value> = news.map(|condition| condition.to_json(self.parent)).collect();
        let written = self.write_status(status).await?;
        if !matches!(written, StatusWrite::Skipped) && self.memory.dropped_writes <= 1 {
            news.iter().for_each(|condition| self.journal.announce(condition));
        }
        if let StatusWrite::Defaulted = written {
            stored.extras.defaulted_status = Some(self.defaults_hash(declared));
            Box::pin(self.parent.write_record(self.world, stored)).await?;
        }
        // Only now that the status has the record. The engine may lack the right, where someone else wrote this.
        match input.record_in_status && self.parent.json()["status"].get(RECORD_FIELD).is_some() {
            true => match self.parent.write_metadata(self.world, finalizer, Annotation::Remove).await {
                Err(stop) if stop.is_failure(FailureKind::Forbidden) => Ok(()),
                result => result,
            },
            false => Ok(()),
        }
    }

    /// A hash of the declared fields beside what the parent has of them.
    fn defaults_hash(&self, declared: &Declared) -> String {
        let pairs = declared.fields().iter().map(|(key, sent)| json!([key, sent, self.parent.json()["status"][key]]));
        hex(Digest::of_json(&pairs.collect()))
    }

    /// The parent's status, with the engine's conditions and what the rule declares.
    fn status(&self, declared: Option<&Declared>) -> Map<String, Value> {
        let parent = &*self.parent;
        let mut status = parent.status();
        let mut conditions = json::items(&parent.json()["status"]["conditions"]).to_vec();
        for (key, value) in declared.into_iter().flat_map(Declared::fields) {
            match value {
                Value::Null => status.remove(key),
                value => status.insert(key.clone(), value.clone()),
            };
        }
        for name in declared.into_iter().flat_map(Declared::retired) {
            conditions.retain(|condition| condition["type"] != **name);
        }
        if parent.identity().rule.crd.is_some() {
            status.insert("observedGeneration".into(), generation(parent));
            conditions::of_engine(self.journal.problems(), parent)
                .iter()
                .for_each(|it| it.set(&mut conditions, parent));
        }
        declared.into_iter().flat_map(Declared::conditions).for_each(|it| it.set(&mut conditions, parent));
        if !conditions.is_empty() || status.contains_key("conditions") {
            status.insert("conditions".into(), conditions.into());
        }
        status
    }

    async fn write_status(&mut self, status: Map<String, Value>) -> Result<StatusWrite, Stop> {
        let (written, dropped) = (self.parent.write_status(self.world, status).await?, &mut self.memory.dropped_writes);
        match &written {
            StatusWrite::Skipped => {}
            StatusWrite::Whole | StatusWrite::Defaulted => *dropped = 0,
            StatusWrite::Pruned(keys) => {
                *dropped = dropped.saturating_add(1);
                if *dropped < MAX_DROPPED_WRITES {
                    self.journal.requeue_after(Duration::from_secs(1));
                } else if *dropped == MAX_DROPPED_WRITES {
                    self.journal.warn(&Notice::StatusPruned(keys.clone()));
                }
            }
        }
        Ok(written)
    }

    /// Takes the rule's status, record and finalizer off a parent that is no longer its own.
    pub async fn clear(&mut self, record: Option<Record>) -> Result<(), Stop> {
        let (input, mut status) = (self.parent.input(), self.parent.status());
        if let Some(record) = record {
            status.retain(|key, _| !(record.fields.contains(key) || (key == RECORD_FIELD && input.record_in_status)));
            if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
                let is_engines = |name: &str| input.operator.rule.crd.is_some() && ENGINE_CONDITIONS.contains(&name);
                let is_ours = |name: &str| is_engines(name) || record.conditions.iter().any(|own| own == name);
                conditions.retain(|condition| !condition["type"].as_str().is_some_and(is_ours));
            }
            self.write_status(status).await?;
        }
        self.parent.write_metadata(self.world, Finalizer::Absent, Annotation::Remove).await
    }

    /// A later release wrote the record, so this one touches neither it nor the children.
    pub async fn refuse_record(mut self, version: u64) -> Result<(), Superseded> {
        self.journal.add(Subject::Whole, Detail::LaterRecord(version));
        self.journal.set_state(conditions::state(self.journal.problems()));
        let has_conditions = self.parent.identity().rule.crd.is_some();
        match if has_conditions { self.write_status(self.status(None)).await } else { Ok(StatusWrite::Whole) } {
            Ok(StatusWrite::Skipped) | Err(Stop::Superseded) => {}
            Ok(_) => drop(self.journal.send_unsaid(&[])),
            Err(Stop::Problem(_)) => self.journal.requeue(Requeue::WithBackoff),
        }
        Ok(())
    }
}
