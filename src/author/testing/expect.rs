//! What a case expects, and whether it got that.

use serde_json::Value;

use super::case::Case;
use super::matching::compare;
use super::result::Planned;
use super::snapshots::Snapshots;
use super::{Failure, shown};
use crate::rule::Rule;
use crate::rule::Section;
use crate::rule::keys::{Form, Key, key};
use crate::template::JsonPath;
use crate::yaml::{Content, Diagnostic, Diagnostics, Entry, Node, Place, suggest};

const IDS: Form = Form::List(&Form::String);

pub const EXPECT: &[Key] = &[
    key("children", Form::Named(&Form::Any), "A part of each child, by id; a list for a child with `for`."),
    key("absent", IDS, "Children that are not wanted."),
    key("waiting", IDS, "All the children that are held back, by `after` or by what they read."),
    key("status", Form::Named(&Form::Any), "A part of the parent's status."),
    key("conditions", Form::Named(&Form::Any), "By type: true, false, Unknown, or a part of the condition."),
    key("paths", Form::Named(&Form::Any), "What each JSONPath finds in `children`, `status` and `conditions`."),
    key("error", Form::String, "Words of the error: the parent is invalid, or cannot be rendered."),
    key("snapshot", Form::Boolean, "Compares everything with what `bylaw test --update` recorded."),
];

pub(super) struct Expect<'a> {
    children: &'a [Entry],
    absent: Vec<(String, Place)>,
    waiting: Option<(Vec<String>, &'a Place)>,
    status: Option<&'a Node>,
    conditions: &'a [Entry],
    paths: Vec<(JsonPath, &'a Entry)>,
    error: Option<(&'a str, &'a Place)>,
    snapshot: Option<&'a Place>,
}

impl<'a> Expect<'a> {
    pub fn parse(case: &Section<'a>, rule: &Rule, found: &mut Diagnostics) -> Option<Expect<'a>> {
        let errors = found.errors();
        let section = case.section("expect", EXPECT, found)?;
        let waiting = section.strings("waiting", found);
        let has_status = !section.entries("status", found).is_empty();
        let paths = section
            .entries("paths", found)
            .iter()
            .filter_map(|entry| Some((found.keep(parse_path(entry, rule))?, entry)));
        let expect = Expect {
            paths: paths.collect(),
            children: section.entries("children", found),
            absent: section.strings("absent", found),
            waiting: section
                .get("waiting")
                .map(|_| (waiting.iter().map(|(id, _)| id.clone()).collect(), section.place("waiting"))),
            status: section.get("status").filter(|_| has_status),
            conditions: section.entries("conditions", found),
            error: section.string("error", found).filter(|it| !it.is_empty()).map(|it| (it, section.place("error"))),
            snapshot: section.flag("snapshot", found).then(|| section.place("snapshot")),
        };
        let written = expect.children.iter().map(|entry| (&entry.key, &entry.place));
        for (id, place) in written.chain(expect.absent.iter().chain(&waiting).map(|(id, place)| (id, place))) {
            found.keep(check_id(id, place, rule));
        }
        for entry in expect.children.iter().filter(|entry| entry.value.is_null()) {
            let error = Diagnostic::error(&entry.place, format!("nothing is expected of `{}`", entry.key));
            found.push(error.help("write `{}` if it need only exist, or list it under `absent`"));
        }
        if expect.is_empty() && found.errors() == errors {
            let keys: Vec<&str> = EXPECT.iter().map(|key| key.name).collect();
            let error = Diagnostic::error(case.place("expect"), "this case asserts nothing");
            found.push(error.help(format!("fill in one of {}", keys.join(", "))));
        }
        Some(expect)
    }

    fn is_empty(&self) -> bool {
        self.children.len() + self.absent.len() + self.conditions.len() + self.paths.len() == 0
            && self.waiting.is_none()
            && self.status.is_none()
            && self.error.is_none()
            && self.snapshot.is_none()
    }

    pub fn has_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    pub fn judge(&self, case: &Case, result: &Planned, snapshots: &mut Snapshots) -> Vec<Failure> {
        // After an error that was not expected, all else would fail too, and say less.
        let mut failures = self.judge_errors(case, result);
        if !failures.is_empty() {
            return failures;
        }
        let view = &result.view;
        self.judge_children(result, &mut failures);
        if let Some(status) = self.status {
            compare(status, &view["status"], "status", &status.place, &mut failures);
        }
        for entry in self.conditions {
            judge_condition(entry, &view["conditions"], &mut failures);
        }
        for (path, Entry { key, place, value }) in &self.paths {
            match path.find(view).as_deref() {
                Err(message) => failures.push(Diagnostic::error(place, message).into()),
                Ok([one]) if one.is_array() || !is_list(value) => compare(value, one, key, place, &mut failures),
                Ok([]) if !is_list(value) => compare(value, &Value::Null, key, place, &mut failures),
                Ok(all) => compare(value, &all.iter().copied().cloned().collect(), key, place, &mut failures),
            }
        }
        failures.extend(self.snapshot.and_then(|place| snapshots.compare(case.name, view, place)));
        failures
    }

    fn judge_errors(&self, case: &Case, result: &Planned) -> Vec<Failure> {
        let Some((words, place)) = self.error else {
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

    fn judge_children(&self, result: &Planned, failures: &mut Vec<Failure>) {
        let children = &result.view["children"];
        let wait = |id: &str| result.waiting.iter().find(|(waiting, _)| waiting == id).map(|(_, why)| why);
        for Entry { key: id, place, value } in self.children {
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
        for (id, place) in &self.absent {
            let child = &children[id];
            if !child.is_null() && child.as_array().is_none_or(|objects| !objects.is_empty()) {
                let diagnostic = Diagnostic::error(place, format!("`children.{id}` is not absent"));
                failures.push(Failure { diagnostic, texts: Some((String::new(), shown(child))) });
            } else if let Some(why) = wait(id) {
                failures.push(Diagnostic::error(place, format!("`children.{id}` is not absent, but {why}")).into());
            }
        }
        if let Some((ids, place)) = &self.waiting {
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
}

fn is_list(node: &Node) -> bool {
    matches!(node.content, Content::List(_))
}

fn check_id(id: &str, place: &Place, rule: &Rule) -> Result<(), Diagnostic> {
    let ids = || rule.children().map(|(step, _)| step.id.as_str());
    if ids().any(|known| known == id) {
        return Ok(());
    }
    Err(Diagnostic::error(place, format!("the rule `{}` has no child `{id}`", rule.name)).help(suggest(id, ids())))
}

/// A path that starts nowhere finds nothing, and so would pass for an absence. Its start is therefore checked.
fn parse_path(entry: &Entry, rule: &Rule) -> Result<JsonPath, Diagnostic> {
    const HELP: &str = "start with `children.ID`, `status` or `conditions`";
    let path = entry.key.parse().map_err(|message| Diagnostic::error(&entry.place, message).help(HELP))?;
    let start = entry.key.trim_start_matches(['{', '$']);
    let mut keys = start.strip_prefix('.').unwrap_or(start).split(['.', '[', '}']);
    match (keys.next().unwrap_or_default(), keys.next().unwrap_or_default()) {
        ("children", id) if id.starts_with(char::is_alphanumeric) => check_id(id, &entry.place.find(id), rule)?,
        ("" | "*" | "children" | "status" | "conditions", _) => {}
        (root, _) => {
            return Err(
                Diagnostic::error(&entry.place.find(root), format!("a path cannot start at `{root}`")).help(HELP)
            );
        }
    }
    Ok(path)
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
