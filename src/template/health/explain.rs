//! An object's own words for why it is not ready.

use serde_json::Value;

use super::Source;
use crate::kinds::{self, UNSEEN};
use crate::object::json::items;
use crate::template::Program;

/// How the types of conditions end that are bad news when True.
const ADVERSE: [&str; 15] = [
    "Terminal",
    "Stalled",
    "Degraded",
    "Failed",
    "Failure",
    "Error",
    "Recoverable",
    "NotReady",
    "Denied",
    "Invalid",
    "InvalidRequest",
    "InvalidSpec",
    "Conflicted",
    "Fallback",
    "Paused",
];

/// The lists in a status whose items have conditions of their own.
const PARTS: [&str; 5] = ["parents", "ancestors", "listeners", "ingress", "bindings"];

/// Where a status without conditions says what is wrong.
const MESSAGES: [&str; 7] =
    ["/error/message", "/error", "/errors/0", "/failedNamespaces/0/reason", "/message", "/reason", "/phaseReason"];

/// Why a condition is quoted. An earlier one goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bearing {
    /// The expression names it, and it is bad news.
    Blamed,
    /// The expression names it, and it is True, which for a type such as `Broken` or `Issuing` may be the trouble.
    Suspected,
    /// It is bad news that the expression does not ask about.
    Aside,
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The words of the current condition that bears most on the expression.
fn quote(object: &Value, expression: &Program, is_suspect: impl Fn(&str) -> bool) -> Option<(Bearing, String)> {
    let status = &object["status"];
    let parts = PARTS.iter().flat_map(|key| items(&status[key]));
    let conditions = [status].into_iter().chain(parts).flat_map(|holder| items(&holder["conditions"]));
    let ranked = conditions.filter(|condition| !kinds::is_stale(condition, object)).filter_map(|condition| {
        let name = text(&condition["type"])?;
        let is_adverse = ADVERSE.iter().any(|end| name.ends_with(end));
        let is_true = condition["status"] == "True" || condition["status"] == true;
        let mention = expression.mention(name);
        let bearing = match (mention, is_adverse == is_true) {
            (Some(_), true) => Bearing::Blamed,
            (Some(_), false) if is_true && is_suspect(name) => Bearing::Suspected,
            (None, true) if is_adverse || matches!(name, "Ready" | "Synced") => Bearing::Aside,
            _ => return None,
        };
        Some(((bearing, text(&condition["message"]).is_none(), !is_adverse, mention), name, condition))
    });
    let ((bearing, ..), name, condition) = ranked.min_by_key(|(rank, ..)| *rank)?;
    let words = text(&condition["message"]).or(text(&condition["reason"])).map(String::from);
    Some((bearing, words.unwrap_or_else(|| format!("{name} is {}", text(&condition["status"]).unwrap_or("Unknown")))))
}

/// What the object says is wrong, after its phase if the expression goes by that.
fn complaint(object: &Value, expression: &Program, is_suspect: impl Fn(&str) -> bool) -> Option<String> {
    let status = &object["status"];
    let message = MESSAGES.iter().find_map(|pointer| text(status.pointer(pointer)?)).map(String::from);
    let words = match quote(object, expression, is_suspect) {
        Some((Bearing::Aside, words)) => message.or(Some(words)),
        Some((_, words)) => Some(words),
        None => message,
    };
    let of_status = || expression.reads.iter().filter(|read| read.root == "self" && read.key(0) == Some("status"));
    let stage = ["phase", "state"].into_iter().find_map(|key| {
        let is_read = of_status().any(|read| read.key(1) == Some(key));
        // A phase that tells of health is not the reason.
        let stage =
            text(&status[key]).filter(|stage| !stage.split(' ').any(|it| it.eq_ignore_ascii_case("healthy")))?;
        is_read.then(|| format!("its {key} is {stage}"))
    });
    stage.into_iter().chain(words).reduce(|stage, words| format!("{stage}: {words}"))
}

/// Why a `failed` holds.
pub(super) fn failure(object: &Value, failed: &Program, source: Source) -> String {
    let words = complaint(object, failed, |name| !matches!(name, "Ready" | "Synced" | "Accepted" | "Progressing"));
    words.unwrap_or_else(|| match source {
        Source::BuiltIn => "its controller reports a failure".into(),
        Source::Rule => "its kind's `failed` holds".into(),
        Source::Child => "its `failed` holds".into(),
    })
}

/// Why a `ready` does not hold.
pub(super) fn unreadiness(object: &Value, ready: &Program, source: Source) -> String {
    let has_status = object["status"].as_object().is_some_and(|status| !status.is_empty());
    match (source, complaint(object, ready, |name| matches!(name, "Issuing" | "Reconciling"))) {
        (Source::Child, Some(words)) => format!("its `ready` does not hold: {words}"),
        (Source::Child, None) => "its `ready` does not hold".into(),
        (_, Some(words)) => words,
        (_, None) if kinds::is_behind(object) => UNSEEN.into(),
        (_, None) if object["spec"]["suspend"] == true => "it is suspended".into(),
        (_, None) if has_status => "its controller does not yet report it ready".into(),
        (_, None) => "it has no status yet".into(),
    }
}
