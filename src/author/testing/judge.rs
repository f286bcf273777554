//! Holding what was planned for a case against what it expects.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::Case;
use super::expect::Expect;
use super::matching::compare;
use super::result::Planned;
use super::snapshots::Snapshots;
use super::{Failure, shown};
use crate::object::moment;
use crate::rule::PATCH_PREFIX;
use crate::yaml::{Content, Diagnostic, Entry, Node, Place};

/// Each way in which `result` differs from what the case expects after so many of its steps.
pub(super) fn judge(case: &Case, steps: usize, result: &Planned, snapshots: &mut Snapshots) -> Vec<Failure> {
    let (expect, culprit) = match case.steps[..steps].last() {
        Some(step) => (&step.expect, step.parent.map_or(step.place, |change| &change.place)),
        None => (&case.expect, &case.parent_place),
    };
    // After an error that was not expected, all else would fail too, and say less.
    let mut failures = judge_errors(expect, culprit, result);
    if !failures.is_empty() {
        return failures;
    }
    let view = &result.view;
    let remedy = if case.steps.is_empty() {
        "add that to `objects`, or say `assumeReady: true` if it is another child"
    } else {
        "add that to `objects`, or to `statuses` if it is another child"
    };
    judge_children(expect, result, remedy, &mut failures);
    judge_deletions(expect, result, &mut failures);
    judge_time(expect, result, &mut failures);
    if let Some(status) = expect.status {
        compare(status, &view["status"], "status", &status.place, &mut failures);
    }
    for entry in expect.conditions {
        judge_condition(entry, &view["conditions"], &mut failures);
    }
    for (path, Entry { key, place, value }) in &expect.paths {
        match path.find(view).as_deref() {
            Err(message) => failures.push(Diagnostic::error(place, message).into()),
            Ok([one]) if one.is_array() || !is_list(value) => compare(value, one, key, place, &mut failures),
            Ok([]) if !is_list(value) => compare(value, &Value::Null, key, place, &mut failures),
            Ok(all) => compare(value, &all.iter().copied().cloned().collect(), key, place, &mut failures),
        }
    }
    failures.extend(expect.snapshot.and_then(|place| snapshots.compare(&case.snapshot_name(steps), view, place)));
    failures
}

/// `culprit` is where an error that was not expected is pointed out.
fn judge_errors(expect: &Expect, culprit: &Place, result: &Planned) -> Vec<Failure> {
    let Some((words, place)) = expect.error else {
        let unexpected =
            |error: &String| Diagnostic::error(culprit, error).help("if that is meant, expect it with `error`").into();
        return result.errors.iter().map(unexpected).collect();
    };
    let errors: Vec<&str> = result.errors.iter().chain(&result.failed).map(String::as_str).collect();
    match errors[..] {
        _ if errors.iter().any(|error| error.contains(words)) => Vec::new(),
        [] => vec![Diagnostic::error(place, "there is no error").into()],
        _ => vec![Failure {
            diagnostic: Diagnostic::error(place, "the error does not have these words"),
            texts: Some((format!("{words}\n"), errors.join("\n") + "\n")),
        }],
    }
}

fn judge_children(expect: &Expect, result: &Planned, remedy: &str, failures: &mut Vec<Failure>) {
    let find = |id: &str| {
        let (group, id) = id.strip_prefix(PATCH_PREFIX).map_or(("children", id), |id| ("patches", id));
        (format!("{group}.{id}"), &result.view[group][id])
    };
    let wait = |id: &str| result.waiting.iter().find(|(waiting, _)| waiting == id).map(|(_, why)| why);
    for (id, Entry { place, value, .. }) in &expect.objects {
        let (path, found) = find(id);
        match (found, wait(id)) {
            (Value::Null, Some(why)) => {
                failures.push(Diagnostic::error(place, format!("`{path}` is {why}")).help(remedy).into())
            }
            (Value::Null, None) => {
                failures.push(Diagnostic::error(place, format!("`{path}` is not wanted for this parent")).into());
            }
            (child, _) => compare(value, child, &path, place, failures),
        }
    }
    for (id, place) in &expect.absent {
        let (path, child) = find(id);
        if !child.is_null() && child.as_array().is_none_or(|objects| !objects.is_empty()) {
            let diagnostic = Diagnostic::error(place, format!("`{path}` is not absent"));
            failures.push(Failure { diagnostic, texts: Some((String::new(), shown(child))) });
        } else if let Some(why) = wait(id) {
            failures.push(Diagnostic::error(place, format!("`{path}` is not absent, but {why}")).into());
        }
    }
    if let Some((ids, place)) = &expect.waiting {
        let lines = |mut ids: Vec<&String>| {
            ids.sort();
            ids.iter().map(|id| wait(id).map_or(format!("{id}\n"), |why| format!("{id}: {why}\n"))).collect()
        };
        let texts: (String, String) =
            (lines(ids.iter().collect()), lines(result.waiting.iter().map(|(id, _)| id).collect()));
        if texts.0 != texts.1 {
            let diagnostic = Diagnostic::error(place, "these are not the children that wait");
            failures.push(Failure { diagnostic, texts: Some(texts) });
        }
    }
}

fn judge_deletions(expect: &Expect, result: &Planned, failures: &mut Vec<Failure>) {
    if let Some((written, place)) = &expect.deleted {
        // Each is spelt as the case spells it, so that only what differs shows.
        let spelt =
            |(id, name): &(String, String)| if written.contains(id) { id.clone() } else { format!("{id}/{name}") };
        let lines = |children: BTreeSet<String>| children.iter().map(|child| format!("{child}\n")).collect::<String>();
        let texts = (lines(written.iter().cloned().collect()), lines(result.deleted.iter().map(spelt).collect()));
        if texts.0 != texts.1 {
            let diagnostic = Diagnostic::error(place, "these are not the children that are deleted in this step");
            failures.push(Failure { diagnostic, texts: Some(texts) });
        }
    }
    if let Some((is_gone, place)) = expect.gone.filter(|(is_gone, _)| *is_gone != result.is_parent_gone) {
        let mut diagnostic =
            Diagnostic::error(place, format!("the parent is {}", if is_gone { "still there" } else { "gone" }));
        diagnostic.help = result.view["conditions"]["Ready"]["message"].as_str().filter(|_| is_gone).map(String::from);
        failures.push(diagnostic.into());
    }
}

fn judge_time(expect: &Expect, result: &Planned, failures: &mut Vec<Failure>) {
    if let Some((is_expected, place)) = expect.expired.filter(|(is_expected, _)| *is_expected != result.has_expired) {
        let message = if is_expected { "the parent does not expire" } else { "the parent expires" };
        failures.push(Diagnostic::error(place, message).into());
    }
    let is_right = |written: &str| result.wake.map_or(written == "never", |wake| moment::parse(written) == Some(wake));
    if let Some((_, place)) = expect.wakes.filter(|(written, _)| !is_right(written)) {
        let when = result.wake.map_or("never woken".into(), |wake| format!("woken at {wake}"));
        failures.push(Diagnostic::error(place, format!("the parent is {when}")).into());
    }
}

fn is_list(node: &Node) -> bool {
    matches!(node.content, Content::List(_))
}

/// YAML reads `True` as a boolean, and a condition's status is text.
fn judge_condition(entry: &Entry, conditions: &Value, failures: &mut Vec<Failure>) {
    let as_text = |node: &mut Node| {
        if let Content::Scalar(status @ Value::Bool(_)) = &mut node.content {
            *status = if *status == true { "True" } else { "False" }.into();
        }
    };
    let mut expected = entry.clone();
    if expected.value.map().is_err() {
        let status = Entry { key: "status".into(), ..entry.clone() };
        expected.value.content = Content::Map(vec![status]);
    }
    if let Content::Map(parts) = &mut expected.value.content {
        parts.iter_mut().filter(|part| part.key == "status").for_each(|part| as_text(&mut part.value));
    }
    let all = Node { place: entry.place.clone(), content: Content::Map(vec![expected]) };
    compare(&all, conditions, "conditions", &entry.place, failures);
}
