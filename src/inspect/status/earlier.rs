//! Problems as earlier releases left them: only as the text of the condition Ready.

use serde::Deserialize;
use serde_json::Value;

use crate::plan::Reason;
use crate::plan::record::Entry;
use crate::plan::stored::{Extras, Listed, SEPARATOR, Stored};

/// How each problem in such a message starts.
const STARTS: [&str; 9] =
    ["children.", "lookups.", "vars.", "status", "conditions.", "parent: ", "pruning ", "the rollout ", "the parent "];

/// What the record would list today, if an earlier release wrote it. `unready` has what the live children say.
pub(super) fn extras(stored: &Stored, ready: &Value, unready: &[&str]) -> Option<Extras> {
    let reason = Reason::deserialize(&ready["reason"]).unwrap_or(Reason::Progressing);
    let mut message = ready["message"].as_str().unwrap_or_default().to_owned();
    // Today a record lists nothing only where one unready child is the whole story.
    let is_health = matches!(reason, Reason::Progressing | Reason::ChildFailed);
    let is_shown = is_health && unready.len() == 1 && !message.contains(SEPARATOR);
    if stored.extras.problems.is_some() || is_shown {
        return None;
    }
    // A child that is a parent too has clauses of its own.
    for quoted in unready.iter().filter(|quoted| quoted.contains(SEPARATOR)) {
        message = message.replace(quoted, "");
    }
    let (clauses, children) = (split(&message), &stored.record.children);
    let problems: Vec<Listed> = clauses.iter().map(|clause| listed(clause, reason, children)).collect();
    let is_whole = !clauses.iter().any(|clause| is_count_of_rest(clause));
    let is_unmentioned = |id: &String| is_whole && problems.iter().all(|it| it.child.as_ref() != Some(id));
    let own_ready = children.iter().map(|entry| entry.id.clone()).filter(is_unmentioned).collect();
    Some(Extras { problems: Some(problems), own_ready, ..Extras::default() })
}

/// `gravest` is the condition's reason.
fn listed(clause: &str, gravest: Reason, children: &[Entry]) -> Listed {
    let Some((id, text)) = clause.strip_prefix("children.").and_then(|rest| rest.split_once(": ")) else {
        return Listed { reason: gravest, child: None, object: None, message: clause.into(), more: None };
    };
    let about_health = [(" is not ready: ", Reason::Progressing), (" has failed: ", Reason::ChildFailed)];
    let about_health = about_health.iter().find_map(|(words, reason)| Some((text.split_once(words)?.1, *reason)));
    let otherwise = if text.starts_with("waiting for ") { Reason::Waiting } else { gravest };
    let (message, reason) = about_health.unwrap_or((text, otherwise));
    let of_id = || children.iter().filter(|entry| entry.id == id);
    let is_meant = |entry: &&Entry| of_id().count() == 1 || text.split([' ', '/', '"']).any(|word| word == entry.name);
    let object = of_id().find(is_meant).map(|entry| entry.name().to_string());
    Listed { reason, child: Some(id.into()), object, message: message.into(), more: None }
}

fn is_count_of_rest(clause: &str) -> bool {
    clause.starts_with("and ") && clause.ends_with(" more")
}

/// A problem can hold the separator too.
fn split(message: &str) -> Vec<String> {
    let mut clauses: Vec<String> = Vec::new();
    for part in message.split(SEPARATOR).filter(|part| !part.is_empty()) {
        match clauses.last_mut() {
            Some(last) if !is_count_of_rest(part) && !STARTS.iter().any(|start| part.starts_with(start)) => {
                last.extend([SEPARATOR, part]);
            }
            _ => clauses.push(part.into()),
        }
    }
    clauses.dedup();
    clauses
}
