//! Holding what was planned for a case against what it expects.

use serde_json::Value;

use super::case::Case;
use super::expect::Expect;
use super::matching::compare;
use super::result::Planned;
use super::snapshots::Snapshots;
use super::{Failure, shown};
use crate::yaml::{Content, Diagnostic, Entry, Node};

/// Each way in which `result` differs from what the case expects.
pub(super) fn judge(case: &Case, result: &Planned, snapshots: &mut Snapshots) -> Vec<Failure> {
    let expect = &case.expect;
    // After an error that was not expected, all else would fail too, and say less.
    let mut failures = judge_errors(case, result);
    if !failures.is_empty() {
        return failures;
    }
    let view = &result.view;
    judge_children(expect, result, &mut failures);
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
    failures.extend(expect.snapshot.and_then(|place| snapshots.compare(case.name, view, place)));
    failures
}

fn judge_errors(case: &Case, result: &Planned) -> Vec<Failure> {
    let Some((words, place)) = case.expect.error else {
        let unexpected = |error: &String| {
            Diagnostic::error(&case.parent_place, error).help("if that is meant, expect it with `error`").into()
        };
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

fn judge_children(expect: &Expect, result: &Planned, failures: &mut Vec<Failure>) {
    let children = &result.view["children"];
    let wait = |id: &str| result.waiting.iter().find(|(waiting, _)| waiting == id).map(|(_, why)| why);
    for Entry { key: id, place, value } in expect.children {
        let path = format!("children.{id}");
        match (&children[id], wait(id)) {
            (Value::Null, Some(why)) => failures.push(
                Diagnostic::error(place, format!("`{path}` is {why}"))
                    .help("add that to `objects`, or say `assumeReady: true` if it is another child")
                    .into(),
            ),
            (Value::Null, None) => {
                failures.push(Diagnostic::error(place, format!("`{path}` is not wanted for this parent")).into());
            }
            (child, _) => compare(value, child, &path, place, failures),
        }
    }
    for (id, place) in &expect.absent {
        let child = &children[id];
        if !child.is_null() && child.as_array().is_none_or(|objects| !objects.is_empty()) {
            let diagnostic = Diagnostic::error(place, format!("`children.{id}` is not absent"));
            failures.push(Failure { diagnostic, texts: Some((String::new(), shown(child))) });
        } else if let Some(why) = wait(id) {
            failures.push(Diagnostic::error(place, format!("`children.{id}` is not absent, but {why}")).into());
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
