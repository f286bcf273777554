//! The parent itself: what templates see of it, and the writes to its metadata.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::pass::{Pass, Stop};
use super::record::{ANNOTATION_PREFIX, Record};
use super::{Operator, World};
use crate::kinds::Shape;
use crate::object::stamp::{PAUSED_ANNOTATION, STAMP_ANNOTATION, Stamp};
use crate::object::{Failure, FailureKind, Name, Object, Request, Verb};
use crate::rule::{RECORD_FIELD, Rule, crd};
use crate::template::{Context, Data};

pub fn finalizer(rule: &str) -> String {
    format!("bylaw.dev/{rule}")
}

/// Whether this finalizer is the rule's, under its name or a former one.
pub fn is_held_by(rule: &Rule, finalizer: &str) -> bool {
    finalizer.strip_prefix("bylaw.dev/").is_some_and(|name| rule.names().any(|own| own == name))
}

pub(super) struct Parent {
    /// As it was read, or as our last write left it.
    object: Arc<Object>,
    pub json: Value,
    /// Whether the server has shown, in this pass, that it is still so.
    confirmed: bool,
}

impl Parent {
    pub fn new(object: &Arc<Object>) -> Parent {
        Parent { object: object.clone(), json: object.to_json(), confirmed: false }
    }

    pub fn name(&self) -> &Name {
        &self.object.name
    }

    pub fn uid(&self) -> &str {
        self.json["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        !self.json["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is_paused(&self) -> bool {
        self.json["metadata"]["annotations"][PAUSED_ANNOTATION]
            .as_str()
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    pub fn is_child_of(&self, rule: &Rule) -> bool {
        let stamp = self.json["metadata"]["annotations"][STAMP_ANNOTATION].as_str().and_then(Stamp::parse);
        stamp.is_some_and(|it| {
            rule.names().any(|own| own == it.rule) && it.seal == Stamp::seal(&rule.watch.kind, self.name())
        })
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.json["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The parent without the engine's records: a template that copied those would change them for ever.
    pub fn visible(&self) -> Value {
        let mut visible = self.json.clone();
        visible.get_mut("status").and_then(Value::as_object_mut).map(|status| status.remove(RECORD_FIELD));
        if let Some(metadata) = visible.get_mut("metadata").and_then(Value::as_object_mut)
            && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
        {
            annotations.retain(|key, _| !key.starts_with(ANNOTATION_PREFIX));
            if annotations.is_empty() {
                metadata.remove("annotations");
            }
        }
        visible
    }

    pub fn context(&self, operator: &Operator) -> Context {
        let mut visible = self.visible();
        let spec = match &operator.rule.crd {
            // A CRD that someone else installed may lack the rule's defaults.
            Some(crd) => {
                let mut spec = visible.get_mut("spec").map_or_else(|| json!({}), Value::take);
                crd::apply_defaults(&crd.schema()["properties"]["spec"], &mut spec);
                Data::shaped(&spec, &crd.spec_shape)
            }
            None => Data::shaped(&visible["spec"], &Arc::new(Shape::Any)),
        };
        let metadata = Data::json(&visible["metadata"]);
        let mut context = Context::default()
            .with("env", operator.env.clone())
            .with("deleting", Data::json(&self.is_deleting().into()));
        if operator.rule.reads_parent {
            let others = visible.as_object().into_iter().flatten().filter(|(key, _)| *key != "spec");
            let fields = others.map(|(key, value)| (key.as_str(), Data::json(value)));
            context =
                context.with("parent", Data::map(fields.chain(visible.get("spec").map(|_| ("spec", spec.clone())))));
        }
        context.with("metadata", metadata).with("spec", spec)
    }
}

impl<W: World> Pass<'_, W> {
    /// Reads the parent live. Its deletion can reach us after its children's, and must not be taken for drift.
    pub async fn confirm(&mut self) -> Result<(), Stop> {
        if !self.parent.confirmed {
            let request = Request { resource: self.input.resource, name: &self.input.parent.name, verb: Verb::Get };
            let live = self.world.send(request).await.map_err(superseded_or_failed)?.object;
            if !live.meta().same_intent(&self.parent.object.meta()) {
                return Err(Stop::Superseded);
            }
            self.parent.confirmed = true;
        }
        Ok(())
    }

    /// Patches `status` or `metadata`, if the parent is still as it was read.
    pub async fn patch_parent(&mut self, part: &str, patch: Value) -> Result<(), Stop> {
        let mut body = json!({part: patch});
        body["metadata"]["resourceVersion"] = self.parent.json["metadata"]["resourceVersion"].clone();
        let verb = if part == "status" { Verb::PatchStatus(&body) } else { Verb::Patch(&body) };
        let request = Request { resource: self.input.resource, name: &self.input.parent.name, verb };
        let reply = self.world.send(request).await.map_err(superseded_or_failed)?;
        let read = std::mem::replace(&mut self.parent, Parent { confirmed: true, ..Parent::new(&reply.object) });
        // Just after its CRD changes, a watch gives a parent without its new fields. This reply has them, and being
        // our own write, it wakes nothing.
        if !body_of(&read.json).eq(body_of(&self.parent.json)) {
            self.again_in(Duration::ZERO);
        }
        Ok(())
    }

    pub fn is_held(&self) -> bool {
        self.parent.finalizers().any(|finalizer| is_held_by(self.rule, finalizer))
    }

    /// Adds the finalizer.
    pub async fn hold(&mut self) -> Result<(), Stop> {
        self.write_metadata(true, None).await
    }

    /// Makes the finalizer present or absent and, if `record` is given, the record's annotation too; in one
    /// write or none. What stands under the rule's former names goes.
    pub async fn write_metadata(&mut self, held: bool, record: Option<Option<&Record>>) -> Result<(), Stop> {
        let mut patch = serde_json::Map::new();
        let own = finalizer(&self.rule.name);
        let before: Vec<&str> = self.parent.finalizers().collect();
        // No finalizer can be added to a parent that is being deleted, so an old name stays.
        if !(held && self.parent.is_deleting()) {
            let mut after: Vec<&str> =
                before.iter().copied().filter(|it| (held && *it == own) || !is_held_by(self.rule, it)).collect();
            if held && !after.contains(&&*own) {
                after.push(&own);
            }
            if after != before {
                patch.insert("finalizers".into(), after.into());
            }
        }
        for name in self.rule.names().filter(|_| record.is_some()) {
            let key = format!("{ANNOTATION_PREFIX}{name}");
            let wanted = record.flatten().filter(|record| record.rule == name && !record.is_empty());
            let wanted = json!(wanted.and_then(|record| serde_json::to_string(record).ok()));
            if self.parent.json["metadata"]["annotations"][&key] != wanted {
                patch.entry("annotations").or_insert(Value::Null)[&key] = wanted;
            }
        }
        if patch.is_empty() { Ok(()) } else { self.patch_parent("metadata", patch.into()).await }
    }
}

fn body_of(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
}

fn superseded_or_failed(failure: Failure) -> Stop {
    match failure.kind {
        FailureKind::NotFound | FailureKind::Stale => Stop::Superseded,
        _ => Stop::Request(failure),
    }
}
