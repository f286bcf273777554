//! An object's own words for why it is not ready.

use serde_json::Value;

use super::Source;
use crate::object::json::items;
use crate::template::Program;

/// How the types of conditions end that are bad news when True.
const ADVERSE: [&str; 10] = [
    "Terminal",
    "Stalled",
    "Degraded",
    "Failed",
    "Failure",
    "Error",
    "Recoverable",
    "NotReady",
    "Denied",
    "InvalidRequest",
];

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// What the object says is wrong. The conditions that the expression names go first.
pub(super) fn complaint(object: &Value, expression: &Program) -> Option<String> {
    let status = &object["status"];
    let attached = ["parents", "ancestors", "listeners", "ingress"].iter().flat_map(|key| items(&status[key]));
    let conditions = [status].into_iter().chain(attached).flat_map(|holder| items(&holder["conditions"]));
    let complaints = conditions.filter_map(|condition| {
        let name = text(&condition["type"])?;
        let is_adverse = ADVERSE.iter().any(|end| name.ends_with(end));
        let is_named = expression.place.text().contains(name);
        let rank = (!is_named, !is_adverse, name != "Ready", text(&condition["message"]).is_none());
        let is_telling = is_named || is_adverse || matches!(name, "Ready" | "Synced");
        (is_telling && is_adverse == (condition["status"] == "True")).then_some((rank, name, condition))
    });
    let Some((_, name, condition)) = complaints.min_by_key(|(rank, ..)| *rank) else {
        let fields = [&status["error"]["message"], &status["message"], &status["phaseReason"], &status["phase"]];
        return fields.into_iter().find_map(text).map(String::from);
    };
    let words = text(&condition["message"]).or(text(&condition["reason"]));
    Some(words.map_or_else(|| format!("{name} is {}", text(&condition["status"]).unwrap_or("Unknown")), String::from))
}

/// Why a `ready` does not hold.
pub(super) fn unreadiness(object: &Value, ready: &Program, source: Source) -> String {
    let has_status = object["status"].as_object().is_some_and(|status| !status.is_empty());
    match (source, complaint(object, ready)) {
        (Source::Child, Some(words)) => format!("its `ready` does not hold: {words}"),
        (Source::Child, None) => "its `ready` does not hold".into(),
        (_, Some(words)) => words,
        (_, None) if has_status => "its controller does not yet report it ready".into(),
        (_, None) => "it has no status yet".into(),
    }
}
