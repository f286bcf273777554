//! Keeping Secrets' values out of a difference.

use std::sync::Arc;

use serde_json::Value;

use super::fields::Field;
use crate::kinds::{self, Kind};
use crate::object::Object;
use crate::plan::{HIDDEN, Mask};

/// `is_reached` says that the rule lets a Secret's values reach this object. A template can disguise those, so
/// all its free text is hidden then; elsewhere, each value that is known is.
pub(super) fn hide(fields: &mut [Field], kind: &Kind, is_reached: bool, secrets: &[Arc<Object>]) {
    let mut mask = Mask::default();
    secrets.iter().for_each(|secret| mask.add_secret(secret));
    let is_unknown = kinds::builtin(kind).is_none();
    for Field { path, before, after } in fields {
        let is_free = is_unknown || path.split(['.', '[']).any(kinds::is_free_text);
        for value in [before, after] {
            if is_reached || kind.is_secret() {
                hide_free_text(value, is_free);
            }
            // Short of that, an image or a name that happens to be in a Secret too is no secret.
            if is_reached || is_free || !value.is_string() {
                mask.value(value);
            }
        }
    }
}

fn hide_free_text(value: &mut Value, is_free: bool) {
    match value {
        Value::String(text) if is_free => *text = HIDDEN.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_free_text(item, is_free)),
        Value::Object(entries) => {
            entries.iter_mut().for_each(|(key, value)| hide_free_text(value, is_free || kinds::is_free_text(key)));
        }
        _ => {}
    }
}
