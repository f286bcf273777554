//! The filter `condition`.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};
use serde_json::{Value as Json, json};

use super::data::{self, Budget, invalid, is_none};
use crate::kinds;
use crate::object::json::items;

/// True, false, or none where the condition is absent, Unknown or about an earlier generation. A part of a status has no
/// generation of its own, so its object's can be given.
pub(super) fn condition(state: &State, subject: &Value, wanted: &str, generation: Option<i64>) -> Result<Value, Error> {
    if !is_none(subject) && !matches!(subject.kind(), ValueKind::Map | ValueKind::Seq | ValueKind::Iterable) {
        return Err(invalid(format!("condition takes an object, not a {}", subject.kind())));
    }
    let mut budget = Budget::default();
    let subject = data::to_json(subject, &mut budget)?;
    state.consume_fuel(budget.output_used() as u64 / 64)?;
    let owner = generation.map(|generation| json!({"metadata": {"generation": generation}}));
    Ok(truth(&subject, wanted, owner.as_ref()).map_or(Value::UNDEFINED, Value::from))
}

/// `subject` is an object, a map with `conditions`, or a list of these.
fn truth(subject: &Json, wanted: &str, owner: Option<&Json>) -> Option<bool> {
    if let Json::Array(all) = subject {
        let truths: Vec<_> = all.iter().map(|item| truth(item, wanted, owner)).collect();
        return if truths.contains(&Some(false)) { Some(false) } else { truths.into_iter().min().flatten() };
    }
    let status = subject.get("status").filter(|status| status.is_object()).unwrap_or(subject);
    // Some controllers append a condition each time, and leave the earlier ones.
    let condition = items(&status["conditions"]).iter().rfind(|condition| condition["type"] == wanted)?;
    let dated = if condition["observedGeneration"].is_null() { status } else { condition };
    match condition["status"].as_str() {
        _ if kinds::is_stale(dated, owner.unwrap_or(subject)) => None,
        Some("True") => Some(true),
        Some("False") => Some(false),
        _ => condition["status"].as_bool(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_counts_only_if_it_is_known_and_current() {
        let object = |status: &str, own: Option<i64>, overall: Option<i64>| {
            let conditions = [json!({"type": "Synced", "status": status, "observedGeneration": own})];
            json!({"metadata": {"generation": 2}, "status": {"observedGeneration": overall, "conditions": conditions}})
        };
        let [yes, no, unknown] = ["True", "False", "Unknown"].map(|status| object(status, None, None));
        let table = [
            (json!({}), None),
            (json!(null), None),
            (object("True", Some(1), Some(2)), None),
            (object("False", None, Some(1)), None),
            (object("True", Some(2), Some(1)), Some(true)),
            (yes["status"].clone(), Some(true)),
            (json!([]), None),
            (json!([yes, yes]), Some(true)),
            (json!([yes, unknown]), None),
            (json!([unknown, no]), Some(false)),
            (yes, Some(true)),
            (no, Some(false)),
            (unknown, None),
        ];
        for (subject, expected) in table {
            assert_eq!(truth(&subject, "Synced", None), expected, "{subject}");
        }
    }
}
