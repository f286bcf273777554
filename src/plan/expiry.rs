//! The moment at which a parent expires.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::expand::Values;
use super::parent::Parent;
use super::problem::Detail;
use crate::object::moment;
use crate::rule::Expire;
use crate::template::RenderError;

/// Whether the steps that `expire` reads have just been evaluated. It is told before any more children are written.
pub(super) fn is_next(expire: &Expire, values: &Values) -> bool {
    expire.inputs.steps.iter().max().map_or(0, |last| last + 1) == values.progress()
}

/// The moment, if it has come. What `expire` reads and is missing might have put it off, so then there is none.
pub(super) fn due(expire: &Expire, parent: &Parent, values: &mut Values) -> Result<Option<Timestamp>, Detail> {
    if values.presence(&expire.inputs.steps).awaited().is_some() {
        return Ok(None);
    }
    let context = values.context().clone();
    let text = match expire.moment.render_text(&context, values.budget()).map_err(|it| values.explain(it, &context)) {
        Ok(None) | Err(Detail::Late(_)) => return Ok(None),
        text => text?.unwrap_or_default(),
    };
    let message = "it is not a moment such as 2027-01-31T08:00:00Z, so the parent stays";
    let moment = moment::parse(text.trim())
        .ok_or_else(|| Detail::Render(RenderError::new(expire.moment.place(), message).into()))?;
    if !values.clock().has_reached(moment) {
        return Ok(None);
    }
    // The CRD is newer than the rule, which may have taken its default for a field that has been renamed.
    let schema = parent.identity().rule.crd.as_ref().map(|crd| &crd.schema()["properties"]["spec"]);
    if let Some(field) = schema.and_then(|schema| undeclared(schema, &parent.json()["spec"])) {
        let message = format!("the rule does not declare the spec's field `{field}`, so the parent stays");
        return Err(Detail::Render(RenderError::new(expire.moment.place(), message).into()));
    }
    Ok(Some(moment))
}

fn undeclared<'a>(schema: &Value, value: &'a Value) -> Option<&'a str> {
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true || !schema["additionalProperties"].is_null();
    value.as_object()?.iter().find_map(|(key, field)| match schema["properties"].get(key) {
        Some(inner) => undeclared(inner, field),
        None => (!is_open).then_some(key.as_str()),
    })
}
