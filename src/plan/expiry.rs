//! The moment at which a parent expires.

use k8s_openapi::jiff::Timestamp;

use super::expand::Values;
use super::problem::Detail;
use crate::object::moment;
use crate::rule::Expire;
use crate::template::RenderError;

/// Whether the steps that `expire` reads have just been evaluated. It is told before any more children are written.
pub(super) fn is_next(expire: &Expire, values: &Values) -> bool {
    expire.inputs.steps.iter().max().map_or(0, |last| last + 1) == values.progress()
}

/// The moment, if it has come. What `expire` reads and is missing might have put it off, so then there is none.
pub(super) fn due(expire: &Expire, values: &mut Values) -> Result<Option<Timestamp>, Detail> {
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
    Ok(values.clock().has_reached(moment).then_some(moment))
}
