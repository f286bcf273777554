//! Reporting on the parent: status fields, conditions, the record and Events.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::pass::{Pass, Stop, Superseded};
use super::record::Record;
use super::{Event, Problem, Reason, State, World};
use crate::kinds;
use crate::object::digest::{Digest, hex};
use crate::object::{FailureKind, json};
use crate::rule::{Condition, ENGINE_CONDITIONS, RECORD_FIELD};
use crate::template::{Context, RenderError};

const MAX_MESSAGE: usize = 1024;
const MAX_PROBLEMS_SHOWN: usize = 5;
/// A CRD's new schema takes a moment to hold, so a write that loses fields is tried this often.
const MAX_DROPPED_WRITES: u8 = 3;

/// A condition, before it has its times.
struct Finding {
    name: String,
    holds: Option<bool>,
    reason: String,
    message: String,
}

fn shorten(mut message: String) -> String {
    if message.len() > MAX_MESSAGE {
        // Servers put the cause last, after repeating the value.
        let (head, tail) = (
            message.floor_char_boundary(MAX_MESSAGE / 2),
            message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2 + 8),
        );
        message.replace_range(head..tail, " ... ");
    }
    message
}

impl<W: World> Pass<'_, W> {
    pub async fn report(&mut self) -> Result<(), Superseded> {
        let mut record = self.record();
        let public = self.public_context();
        let mut fields = self.fields(&public, &mut record)?;
        let own = self.own_conditions(&public, &mut record)?;
        record.rollout = self.progress();
        if self.rule.writes_status() && !self.input.resource.has_status {
            self.warn(
                "StatusNotWritten",
                "the kind has no status subresource, so no status is written; add one to its CRD",
            );
        }
        let mut result = self.publish(&mut record, &fields, &own).await;
        if let Err(Stop::Request(failure)) = &result
            && failure.kind == FailureKind::Invalid
            && !fields.is_empty()
        {
            // A field of the wrong type must not keep the conditions from saying so.
            self.note_as(
                "status",
                self.rule.status.iter().any(|part| part.inputs.secret),
                Stop::Request(failure.clone()),
            )?;
            fields.clear();
            result = self.publish(&mut record, &fields, &own).await;
        }
        match result {
            Ok(()) => self.memory.departed.clear(),
            Err(stop) => {
                let noted = self.note(None, stop);
                if noted.is_ok() {
                    self.say(&mut record);
                }
                self.memory.unsaved = Some((self.parent.uid().into(), record));
                noted?;
            }
        }
        Ok(())
    }

    /// Each field with its value; null for one that should not be there.
    fn fields(&mut self, public: &Context, record: &mut Record) -> Result<Map<String, Value>, Superseded> {
        let earlier = std::mem::take(&mut record.fields);
        let mut fields: Map<String, Value> = earlier.iter().map(|key| (key.clone(), Value::Null)).collect();
        for part in &self.rule.status {
            let inputs = self.walked.then(|| self.inherit(&part.inputs.steps)).filter(|inputs| !inputs.unknown);
            let context = if part.inputs.secret { public } else { &self.context };
            let mut value = match inputs.map(|inputs| (part.tree.render(context, &mut self.budget), inputs.missing)) {
                Some((Ok(value), _)) => value.unwrap_or_default(),
                Some((Err(_), Some(_))) => Value::Null,
                // What cannot be known now stays as it was.
                unknown => {
                    if let Some((Err(error), _)) = unknown {
                        self.note_as(
                            &format!("status.{}", part.key.as_deref().unwrap_or("*")),
                            part.inputs.secret,
                            error.into(),
                        )?;
                    }
                    let keys = earlier.iter().filter(|key| part.key.as_ref().is_none_or(|own| own == *key));
                    keys.map(|key| (key.clone(), self.status()[key].clone())).collect()
                }
            };
            json::drop_nulls(&mut value);
            if part.inputs.secret {
                self.mask.value(&mut value);
            }
            fields.extend(part.key.clone().map(|key| (key, Value::Null)));
            let reserved = |key: &str| key == RECORD_FIELD || key == "conditions";
            fields.extend(
                value.as_object_mut().map(std::mem::take).into_iter().flatten().filter(|(key, _)| !reserved(key)),
            );
        }
        record.fields = fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key.clone()).collect();
        Ok(fields)
    }

    /// The rule's conditions that can be told now.
    fn own_conditions(&mut self, public: &Context, record: &mut Record) -> Result<Vec<Finding>, Superseded> {
        record.conditions = self.rule.conditions.iter().map(|condition| condition.name.clone()).collect();
        let mut findings = Vec::new();
        for condition in &self.rule.conditions {
            let Some(inputs) = self.walked.then(|| self.inherit(&condition.inputs.steps)).filter(|it| !it.unknown)
            else {
                continue;
            };
            match self.find(condition, public, inputs.missing.is_some()) {
                Ok(finding) => findings.push(finding),
                Err(error) => {
                    self.note_as(&format!("conditions.{}", condition.name), condition.inputs.secret, error.into())?
                }
            }
        }
        Ok(findings)
    }

    /// While something that it reads is `missing`, what fails is none.
    fn find(&mut self, condition: &Condition, public: &Context, missing: bool) -> Result<Finding, RenderError> {
        let holds = condition
            .when
            .truth(&self.context, &mut self.budget)
            .or_else(|error| if missing { Ok(None) } else { Err(error) })?;
        let (mut texts, context) = ([None, None], if condition.may_show_secret { public } else { &self.context });
        for (text, tree) in texts.iter_mut().zip([&condition.reason, &condition.message]) {
            let rendered = tree.as_ref().map_or(Ok(None), |tree| tree.render_text(context, &mut self.budget));
            *text =
                rendered.or_else(|error| if missing { Ok(None) } else { Err(error) })?.filter(|text| !text.is_empty());
        }
        let [reason, message] = texts
            .map(|text| text.map(|text| shorten(if condition.may_show_secret { self.mask.text(&text) } else { text })));
        let name = condition.name.clone();
        Ok(Finding {
            holds,
            reason: reason.unwrap_or_else(|| name.clone()),
            message: message.unwrap_or_default(),
            name,
        })
    }

    /// Ready, Reconciling and Stalled.
    fn engine_conditions(&mut self) -> [Finding; 3] {
        let problems = &mut self.outcome.problems;
        problems.sort_by_key(|problem| problem.reason);
        let gravest = problems.first().map(|problem| problem.reason);
        let mut shown: Vec<String> =
            problems.iter().take(MAX_PROBLEMS_SHOWN).map(|it| shorten(it.message.clone())).collect();
        shown.extend((problems.len() > shown.len()).then(|| format!("and {} more", problems.len() - shown.len())));
        let (stalled, paused) = (gravest.is_some_and(Reason::is_stalled), self.parent.is_paused());
        self.outcome.state = match gravest {
            None => State::Ready,
            Some(_) if stalled => State::Stalled,
            Some(_) => State::Progressing,
        };
        let reason = match gravest {
            _ if paused && !stalled => Reason::Paused.to_string(),
            Some(reason) => reason.to_string(),
            None => "Ready".into(),
        };
        let message = if gravest.is_some() { shown.join("; ") } else { "every child is ready".into() };
        let mut states = [gravest.is_none(), gravest.is_some() && !stalled && !paused, stalled].into_iter();
        ENGINE_CONDITIONS.map(|name| {
            let holds = states.next();
            let message = if name == "Ready" || holds == Some(true) { message.clone() } else { String::new() };
            Finding { name: name.into(), holds, reason: reason.clone(), message }
        })
    }

    /// Sends each failure and standing warning once.
    fn say(&mut self, record: &mut Record) {
        let failures =
            self.outcome.problems.iter().filter(|problem| problem.reason.is_failure()).take(MAX_PROBLEMS_SHOWN);
        let failures = failures.map(|it| Event {
            warning: true,
            reason: it.reason.to_string(),
            message: shorten(it.message.clone()),
        });
        let mut said = Vec::new();
        for event in self.warnings.iter().cloned().chain(failures) {
            let hash = hex(Digest::of(&[&event.reason, &event.message]));
            if !record.said.contains(&hash) && !self.outcome.events.contains(&event) {
                self.outcome.events.push(event);
            }
            said.push(hash);
        }
        record.said = said;
    }

    async fn publish(&mut self, record: &mut Record, fields: &Map<String, Value>, own: &[Finding]) -> Result<(), Stop> {
        let engine = self.engine_conditions();
        self.say(record);
        // A child that failed or waits may be one that needs the finalizer, so it goes only when all is well.
        let unowned =
            self.entries.values().any(|entry| !self.can_own(&entry.name()) && !self.claimed.contains(&entry.key()));
        let unsure = self.is_held() && (unowned || !self.unsettled.is_empty() || !self.walked);
        let held = self.rule.finalize.is_some() || self.needs_finalizer || unsure || self.parent.is_deleting();
        self.write_metadata(held, Some((!self.input.record_in_status).then_some(record))).await?;

        let mut status = self.status().as_object().cloned().unwrap_or_default();
        for (key, value) in fields {
            if value.is_null() {
                status.remove(key)
            } else {
                status.insert(key.clone(), value.clone())
            };
        }
        let mut conditions = self.status()["conditions"].as_array().cloned().unwrap_or_default();
        let earlier = self.earlier.iter().flat_map(|earlier| &earlier.conditions);
        earlier
            .filter(|name| !record.conditions.contains(name))
            .for_each(|name| conditions.retain(|it| it["type"] != **name));
        if self.rule.crd.is_some() {
            status.insert("observedGeneration".into(), self.generation());
            engine.iter().for_each(|finding| drop(self.set_condition(&mut conditions, finding)));
        }
        let news: Vec<Event> = own.iter().filter_map(|finding| self.set_condition(&mut conditions, finding)).collect();
        if !conditions.is_empty() || status.contains_key("conditions") {
            status.insert("conditions".into(), conditions.into());
        }
        if self.input.mode.keep_manifests {
            self.outcome.status =
                status.iter().filter(|(key, _)| *key != RECORD_FIELD).map(|(k, v)| (k.clone(), v.clone())).collect();
        }
        if self.input.record_in_status {
            status.insert(RECORD_FIELD.into(), json!(record));
        }
        if self.write_status(status).await? {
            self.outcome.events.extend(news);
        }
        self.earlier = Some(record.clone());
        Ok(())
    }

    fn generation(&self) -> Value {
        self.parent.json["metadata"]["generation"].as_i64().unwrap_or(1).into()
    }

    /// Gives the Event for it, if its status is news.
    fn set_condition(&self, conditions: &mut Vec<Value>, finding: &Finding) -> Option<Event> {
        let status = finding.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let live = kinds::condition(&self.parent.json, &finding.name);
        let since = live.filter(|live| live["status"] == status).and_then(|live| live.get("lastTransitionTime"));
        let mut condition = json!({
            "type": finding.name,
            "status": status,
            "reason": finding.reason,
            "message": finding.message,
            "observedGeneration": self.generation(),
            "lastTransitionTime": since.cloned().unwrap_or_else(|| format!("{:.0}", self.input.now).into()),
        });
        // Built-in kinds drop what is empty or not in their own type of condition, and would never match.
        if let Some(fields) = condition.as_object_mut().filter(|_| kinds::builtin(&self.input.resource.kind).is_some())
        {
            fields.retain(|key, value| key != "observedGeneration" && value != "");
            fields.extend(
                live.and_then(Value::as_object)
                    .into_iter()
                    .flatten()
                    .filter(|(_, it)| it.is_null())
                    .map(|(k, v)| (k.clone(), v.clone())),
            );
        }
        match conditions.iter_mut().find(|other| other["type"] == finding.name) {
            Some(slot) => *slot = condition,
            None => conditions.push(condition),
        }
        live.map_or(finding.holds == Some(true), |live| live["status"] != status).then(|| {
            let detail = if finding.message.is_empty() { String::new() } else { format!(": {}", finding.message) };
            Event {
                warning: false,
                reason: finding.reason.clone(),
                message: format!("{} is {status}{detail}", finding.name),
            }
        })
    }

    /// Whether the status is now as given.
    async fn write_status(&mut self, status: Map<String, Value>) -> Result<bool, Stop> {
        let (status, empty) = (Value::Object(status), json!({}));
        let difference = |live: &Value| json::merge_patch(if live.is_null() { &empty } else { live }, &status);
        let Some(patch) = difference(self.status()).filter(|_| self.input.resource.has_status) else {
            return Ok(false);
        };
        self.patch_parent("status", patch).await?;
        let Some(lost) = difference(self.status()) else {
            self.memory.dropped_writes = 0;
            return Ok(true);
        };
        self.memory.dropped_writes = self.memory.dropped_writes.saturating_add(1);
        if self.memory.dropped_writes < MAX_DROPPED_WRITES {
            self.again_in(Duration::from_secs(1));
        } else if self.memory.dropped_writes == MAX_DROPPED_WRITES {
            let keys: Vec<&str> = lost.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            let message = format!("the kind's schema does not keep all of status.{}", keys.join(", status."));
            self.outcome.events.push(Event { warning: true, reason: "StatusNotWritten".into(), message });
        }
        Ok(self.memory.dropped_writes == 1)
    }

    /// Writes the record, and nothing else.
    pub async fn store_record(&mut self, record: &Record) -> Result<(), Stop> {
        if !self.input.record_in_status {
            return self.write_metadata(self.is_held(), Some(Some(record))).await;
        }
        let mut status = self.status().as_object().cloned().unwrap_or_default();
        status.insert(RECORD_FIELD.into(), json!(record));
        self.write_status(status).await.map(drop)
    }

    /// Takes the rule's status, record and finalizer off a parent that is no longer its own.
    pub async fn clear(&mut self) -> Result<(), Stop> {
        if let (Some(record), Some(mut status)) = (&self.earlier, self.status().as_object().cloned()) {
            let is_engines = |name: &str| self.rule.crd.is_some() && ENGINE_CONDITIONS.contains(&name);
            status.retain(|key, _| {
                !(record.fields.contains(key) || (key == RECORD_FIELD && self.input.record_in_status))
            });
            if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
                let is_ours = |name: &str| is_engines(name) || record.conditions.iter().any(|own| own == name);
                conditions.retain(|condition| !condition["type"].as_str().is_some_and(is_ours));
            }
            self.write_status(status).await?;
        }
        self.write_metadata(false, Some(None)).await
    }

    /// A later release wrote the record, so this one touches neither it nor the children.
    pub async fn refuse_record(&mut self, version: u64) -> Result<(), Superseded> {
        let message = format!("its record has version {version}, from a later bylaw; upgrade this one");
        self.outcome.problems.push(Problem::new(Reason::RecordUnreadable, message));
        let engine = self.engine_conditions();
        let mut status = self.status().as_object().cloned().unwrap_or_default();
        let mut conditions = self.status()["conditions"].as_array().cloned().unwrap_or_default();
        engine.iter().for_each(|finding| drop(self.set_condition(&mut conditions, finding)));
        status.extend([("conditions".into(), conditions.into()), ("observedGeneration".into(), self.generation())]);
        match if self.rule.crd.is_some() { self.write_status(status).await } else { Ok(true) } {
            Ok(true) => self.say(&mut Record::new("")),
            Ok(false) | Err(Stop::Superseded) => {}
            Err(_) => self.outcome.retry = true,
        }
        Ok(())
    }
}
