//! The parent as it stands, and every write to it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::ownership::{Identity, sealed_stamp};
use super::problem::Stop;
use super::record::{ANNOTATION_PREFIX, Progress};
use super::stored::{Generation, Stored};
use super::{Cascade, Input, World};
use crate::kinds;
use crate::object::stamp::{PAUSED_ANNOTATION, RERUN_ANNOTATION, SHARD_LABEL, STAMP_ANNOTATION};
use crate::object::{Failure, FailureKind, Object, Request, Verb, json};
use crate::rule::{RECORD_FIELD, Rule};

pub fn finalizer(rule: &str) -> String {
    format!("bylaw.dev/{rule}")
}

/// Whether this finalizer is the rule's, under its name or a former one.
pub fn is_held_by(rule: &Rule, finalizer: &str) -> bool {
    finalizer.strip_prefix("bylaw.dev/").is_some_and(|name| rule.names().any(|own| own == name))
}

/// Whether the parent carries the rule's finalizer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Finalizer {
    Present,
    Absent,
}

/// What to do with the annotation that can hold the record.
#[derive(Clone, Copy)]
pub(super) enum Annotation<'a> {
    Leave,
    Set(&'a Stored),
    Remove,
}

/// What came of writing the status.
pub(super) enum StatusWrite {
    /// There was nothing to write, or nowhere to write it.
    Skipped,
    Whole,
    /// The server kept all that was sent, and filled in defaults.
    Defaulted,
    /// The server did not keep all of these fields.
    Pruned(Vec<String>),
}

pub(super) struct Parent<'a> {
    input: &'a Input<'a>,
    identity: &'a Identity<'a>,
    /// As it was read, or as our last write left it.
    object: Arc<Object>,
    json: Value,
    /// Whether the server has shown, in this reconcile, that it is still so.
    is_confirmed: bool,
    /// Whether the reply to a write had fields that the parent was read without.
    was_read_in_part: bool,
    writes: Writes,
    admission: Admission,
    /// What the record says of the generation.
    generation: Option<Generation>,
}

/// Whether a rollout has admitted the parent in this reconcile.
enum Admission {
    None,
    /// With the record that says so.
    ToStore(Box<Stored>),
    Stored(Option<Progress>),
}

/// How the writes to the parent in one reconcile went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Writes {
    None,
    Answered,
    /// One may have been stored though we got no answer.
    Unanswered,
}

impl<'a> Parent<'a> {
    pub fn new(input: &'a Input<'a>, identity: &'a Identity<'a>, json: Value) -> Parent<'a> {
        Parent {
            input,
            identity,
            json,
            object: input.parent.clone(),
            is_confirmed: false,
            was_read_in_part: false,
            writes: Writes::None,
            admission: Admission::None,
            generation: None,
        }
    }

    /// Takes in what the record says of the parent's generation.
    pub fn recall(&mut self, generation: Option<Generation>) {
        self.generation = generation;
    }

    /// The generation without the rises that our own writes caused, and with them.
    fn generations(&self) -> Generation {
        let stored = self.json["metadata"]["generation"].as_i64().unwrap_or_default();
        self.generation.filter(|it| it.stored == stored).unwrap_or(Generation { stored, shown: stored })
    }

    /// A child that read the true generation would change with the record, and the record with the child.
    pub fn as_templates_see_it(&self) -> Value {
        let (mut json, Generation { stored, shown }) = (self.json.clone(), self.generations());
        for pointer in ["/metadata/generation", "/status/observedGeneration"].into_iter().filter(|_| shown != stored) {
            json.pointer_mut(pointer)
                .into_iter()
                .for_each(|it| *it = it.as_i64().unwrap_or_default().min(shown).into());
        }
        json
    }

    pub fn writes(&self) -> Writes {
        self.writes
    }

    /// Whether a person has said that the `once` Job with this token may run again.
    pub fn allows_rerun(&self, token: &str) -> bool {
        let tokens = self.json["metadata"]["annotations"][RERUN_ANNOTATION].as_str().unwrap_or_default();
        tokens.split(',').any(|given| given.trim() == token)
    }

    pub fn input(&self) -> &'a Input<'a> {
        self.input
    }

    pub fn identity(&self) -> &'a Identity<'a> {
        self.identity
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn object(&self) -> &Arc<Object> {
        &self.object
    }

    pub fn status(&self) -> Map<String, Value> {
        self.json["status"].as_object().cloned().unwrap_or_default()
    }

    /// Just after its CRD changes, a watch gives a parent without its new fields.
    pub fn was_read_in_part(&self) -> bool {
        self.was_read_in_part
    }

    pub fn is_deleting(&self) -> bool {
        !self.json["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is_paused(&self) -> bool {
        let annotation = self.json["metadata"]["annotations"][PAUSED_ANNOTATION].as_str();
        annotation.is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    pub fn is_in_shard(&self) -> bool {
        self.json["metadata"]["labels"][SHARD_LABEL].as_str() == self.input.shard
    }

    /// Whether a rule made it.
    pub fn is_stamped(&self) -> bool {
        self.json["metadata"]["annotations"].get(STAMP_ANNOTATION).is_some()
    }

    /// Whether the rule that watches it also made it.
    pub fn is_own_child(&self) -> bool {
        if !self.is_stamped() {
            return false;
        }
        let (rule, meta) = (self.identity.rule, self.object.meta());
        sealed_stamp(&rule.watch.kind, &self.object.name, &meta)
            .is_some_and(|it| rule.names().any(|own| own == it.rule))
    }

    fn finalizers(&self) -> impl Iterator<Item = &str> {
        json::items(&self.json["metadata"]["finalizers"]).iter().filter_map(Value::as_str)
    }

    fn is_served(&self) -> bool {
        self.identity.rule.watch.selector.matches_object(&self.json)
    }

    /// Whether it has a finalizer that `watch.removeFinalizers` takes off.
    pub fn has_former_finalizer(&self) -> bool {
        self.finalizers().any(|it| self.identity.rule.former_finalizers.iter().any(|former| former == it))
            && self.is_served()
    }

    pub fn finalizer(&self) -> Finalizer {
        let is_held = self.finalizers().any(|finalizer| is_held_by(self.identity.rule, finalizer));
        if is_held { Finalizer::Present } else { Finalizer::Absent }
    }

    pub fn cascade(&self) -> Option<Cascade> {
        self.finalizers().find_map(Cascade::of)
    }

    async fn send(&mut self, world: &mut impl World, verb: Verb<'_>) -> Result<Arc<Object>, Stop> {
        let reply = world.send(Request { resource: self.input.resource, name: self.identity.name, verb }).await;
        if !matches!(verb, Verb::Get) && self.writes != Writes::Unanswered {
            let is_open = reply.as_ref().is_err_and(|it| !it.answered || it.kind == FailureKind::Transient);
            self.writes = if is_open { Writes::Unanswered } else { Writes::Answered };
        }
        match reply {
            Err(Failure { kind: FailureKind::NotFound | FailureKind::Stale, .. }) => Err(Stop::Superseded),
            reply => Ok(reply?.object),
        }
    }

    /// Reads the parent live. Its deletion can reach us after its children's, and must not be taken for drift.
    pub async fn confirm(&mut self, world: &mut impl World) -> Result<(), Stop> {
        if !self.is_confirmed && !self.send(world, Verb::Get).await?.meta().same_intent(&self.object.meta()) {
            return Err(Stop::Superseded);
        }
        self.is_confirmed = true;
        Ok(())
    }

    /// Sends a patch that holds only if the parent is still as it was read.
    async fn patch(&mut self, world: &mut impl World, mut body: Value) -> Result<(), Stop> {
        body["metadata"]["resourceVersion"] = self.json["metadata"]["resourceVersion"].clone();
        let verb = if body.get("status").is_some() { Verb::PatchStatus(&body) } else { Verb::Patch(&body) };
        self.object = self.send(world, verb).await?;
        let read = std::mem::replace(&mut self.json, self.object.to_json());
        self.is_confirmed = true;
        self.was_read_in_part |= !body_of(&read).eq(body_of(&self.json));
        Ok(())
    }

    /// Applies one of the rule's patches, if the parent is still as it was read.
    pub async fn apply_as(
        &mut self,
        world: &mut impl World,
        mut body: Value,
        manager: &str,
        force: bool,
    ) -> Result<Arc<Object>, Stop> {
        body["metadata"]["resourceVersion"] = self.json["metadata"]["resourceVersion"].clone();
        let shown = self.generations().shown;
        self.object = self.send(world, Verb::ApplyAs { body: &body, manager, force }).await?;
        (self.json, self.is_confirmed) = (self.object.to_json(), true);
        self.generation = self.generation.map(|_| Generation { shown, ..self.generations() });
        Ok(self.object.clone())
    }

    pub async fn set_finalizer(&mut self, world: &mut impl World, finalizer: Finalizer) -> Result<(), Stop> {
        self.write_metadata(world, finalizer, Annotation::Leave).await
    }

    /// Sets the finalizer and the record's annotation, in one write or none. What stands under the rule's former
    /// names goes.
    pub async fn write_metadata(
        &mut self,
        world: &mut impl World,
        wanted: Finalizer,
        annotation: Annotation<'_>,
    ) -> Result<(), Stop> {
        let (rule, mut patch) = (self.identity.rule, Map::new());
        let (own, before) = (finalizer(&rule.name), Vec::from_iter(self.finalizers()));
        let own = (wanted == Finalizer::Present).then_some(own.as_str());
        // No finalizer can be added to a parent that is being deleted, so an old name stays.
        if own.is_none() || !self.is_deleting() {
            let mut after = before.clone();
            after.retain(|it| Some(*it) == own || !is_held_by(rule, it));
            after.retain(|it| !(self.is_served() && rule.former_finalizers.iter().any(|former| former == it)));
            after.extend(own.filter(|own| !before.contains(own)));
            if after != before {
                patch.insert("finalizers".into(), after.into());
            }
        }
        let mut generation = self.generation;
        for name in rule.names() {
            let key = format!("{ANNOTATION_PREFIX}{name}");
            let live = self.json["metadata"]["annotations"][&key].as_str();
            let text = match annotation {
                Annotation::Leave => break,
                Annotation::Set(stored) if stored.record.rule == name && !stored.is_empty() => {
                    let text = |generation| {
                        let mut stored = stored.clone();
                        stored.extras.generation = generation;
                        Some(stored.into_json().to_string())
                    };
                    if self.identity.resource.kind.is("apps", "Deployment") && live != text(generation).as_deref() {
                        generation = Some(Generation { stored: self.generations().stored + 1, ..self.generations() });
                    }
                    text(generation)
                }
                Annotation::Set(_) | Annotation::Remove => None,
            };
            if live != text.as_deref() {
                patch.entry("annotations").or_insert(Value::Null)[&key] = text.into();
            }
        }
        if !patch.is_empty() {
            self.patch(world, json!({"metadata": patch})).await?;
            self.generation = generation;
        }
        Ok(())
    }

    pub async fn write_status(
        &mut self,
        world: &mut impl World,
        status: Map<String, Value>,
    ) -> Result<StatusWrite, Stop> {
        let (status, empty) = (Value::Object(status), json!({}));
        let difference = |live: &Value| json::merge_patch(if live.is_null() { &empty } else { live }, &status);
        let Some(patch) = difference(&self.json["status"]).filter(|_| self.input.resource.has_status) else {
            return Ok(StatusWrite::Skipped);
        };
        self.patch(world, json!({"status": patch})).await?;
        let (stored, is_builtin) = (&self.json["status"], kinds::builtin(&self.identity.resource.kind).is_some());
        let sent = status.as_object().into_iter().flatten();
        let lost: Vec<_> =
            sent.filter(|(key, sent)| !is_kept(sent, &stored[key], is_builtin)).map(|(key, _)| key.clone()).collect();
        Ok(match difference(stored) {
            None => StatusWrite::Whole,
            Some(_) if lost.is_empty() => StatusWrite::Defaulted,
            Some(_) => StatusWrite::Pruned(lost),
        })
    }

    /// Has this record stored before the first write to a child, so that a restart still counts the parent as moving.
    pub fn admit(&mut self, record: Stored) {
        self.admission = Admission::ToStore(Box::new(record));
    }

    /// Gives a record the admission that this reconcile has stored, if it has.
    pub fn add_admission(&self, stored: &mut Stored) {
        if let Admission::Stored(progress) = &self.admission {
            stored.record.rollout.clone_from(progress);
        }
    }

    pub async fn store_admission(&mut self, world: &mut impl World) -> Result<(), Stop> {
        if let Admission::ToStore(record) = &self.admission {
            let progress = record.record.rollout.clone();
            Box::pin(self.write_record(world, &record.clone())).await?;
            self.admission = Admission::Stored(progress);
        }
        Ok(())
    }

    /// Stores the record ahead of the report.
    pub async fn store_record(&mut self, world: &mut impl World, mut record: Stored) -> Result<(), Stop> {
        self.store_admission(world).await?;
        self.add_admission(&mut record);
        self.write_record(world, &record).await
    }

    /// Writes the record, and nothing else.
    pub async fn write_record(&mut self, world: &mut impl World, record: &Stored) -> Result<(), Stop> {
        if !self.input.record_in_status {
            return self.write_metadata(world, self.finalizer(), Annotation::Set(record)).await;
        }
        let mut status = self.status();
        status.insert(RECORD_FIELD.into(), record.clone().into_json());
        self.write_status(world, status).await.map(drop)
    }
}

/// Whether the server has stored all that was sent, in whatever form. Built-in kinds leave out what is empty.
fn is_kept(sent: &Value, stored: &Value, is_builtin: bool) -> bool {
    match (sent, stored) {
        (Value::Object(fields), _) if stored.is_object() || is_builtin => {
            fields.iter().all(|(key, field)| is_kept(field, &stored[key], is_builtin))
        }
        (Value::Array(items), _) if stored.is_array() || is_builtin => {
            items.iter().enumerate().all(|(index, item)| is_kept(item, &stored[index], is_builtin))
        }
        (_, Value::Null) => sent.is_null() || (is_builtin && (*sent == "" || *sent == 0 || *sent == false)),
        _ => true,
    }
}

fn body_of(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
}
