//! One field of a schema while it is being built, and how it is given a default.

use serde_json::Value;

use super::formerly::Marker;
use super::validate::validate_default;
use super::{VALIDATIONS, apply_defaults};

pub(super) struct Field {
    pub schema: Value,
    pub required: bool,
    pub formerly: Option<Marker>,
}

impl Field {
    /// A field without markers.
    pub fn new(schema: Value) -> Field {
        Field { schema, required: false, formerly: None }
    }
}

/// Sets the schema's default. The API server checks a default before it fills in the defaults inside it, so where a
/// check would need those, they are written out.
pub(super) fn default_to(schema: &mut Value, mut default: Value) {
    let has_checks = schema.get(VALIDATIONS).is_some() || schema.get("required").is_some();
    if has_checks || !validate_default(schema, &default).is_empty() {
        apply_defaults(schema, &mut default);
    }
    schema["default"] = default;
}
