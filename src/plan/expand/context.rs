//! What templates see of the parent and the environment.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::kinds::Shape;
use crate::plan::Operator;
use crate::plan::record::ANNOTATION_PREFIX;
use crate::rule::RECORD_FIELD;
use crate::template::{Context, Data};

/// The parent without the engine's records: a template that copied those would change them for ever.
fn visible(mut visible: Value) -> Value {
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

pub(super) fn of_parent(parent: Value, operator: &Operator) -> Context {
    let mut visible = visible(parent);
    let spec = match &operator.rule.crd {
        // A CRD that someone else installed may lack the rule's defaults.
        Some(crd) => {
            let mut spec = visible.get_mut("spec").map_or_else(|| json!({}), Value::take);
            operator.rule.renames.make_effective(crd, &mut spec);
            Data::shaped(&spec, &crd.spec_shape)
        }
        None => Data::shaped(&visible["spec"], &Arc::new(Shape::Any)),
    };
    let metadata = Data::json(&visible["metadata"]);
    let mut context =
        operator.context.with("deleting", Data::json(&(!visible["metadata"]["deletionTimestamp"].is_null()).into()));
    if operator.rule.reads_parent {
        let others = visible.as_object().into_iter().flatten().filter(|(key, _)| *key != "spec");
        let fields = others.map(|(key, value)| (key.as_str(), Data::json(value)));
        context = context.with("parent", Data::map(fields.chain(visible.get("spec").map(|_| ("spec", spec.clone())))));
    }
    context.with("metadata", metadata).with("spec", spec)
}
