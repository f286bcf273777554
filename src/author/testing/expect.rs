//! Reading what a case expects.

use crate::rule::Rule;
use crate::rule::Section;
use crate::rule::keys::{Form, Key, key};
use crate::template::JsonPath;
use crate::yaml::{Diagnostic, Diagnostics, Entry, Node, Place, suggest};

const IDS: Form = Form::List(&Form::String);

const CHILDREN: Key =
    key("children", Form::Named(&Form::Any), "A part of each child, by id; a list for a child with `for`.");
const ABSENT: Key = key("absent", IDS, "Children that are not wanted.");
const WAITING: Key = key("waiting", IDS, "All the children that are held back, by `after` or by what they read.");
const STATUS: Key = key("status", Form::Named(&Form::Any), "A part of the parent's status.");
const CONDITIONS: Key =
    key("conditions", Form::Named(&Form::Any), "By type: true, false, Unknown, or a part of the condition.");
const PATHS: Key =
    key("paths", Form::Named(&Form::Any), "What each JSONPath finds in `children`, `status` and `conditions`.");
const ERROR: Key = key("error", Form::String, "Words of the error: the parent is invalid, or cannot be rendered.");
const SNAPSHOT: Key = key("snapshot", Form::Boolean, "Compares everything with what `bylaw test --update` recorded.");
const DELETED: Key = key("deleted", IDS, "All the children that are deleted in this step, as `ID` or `ID/NAME`.");
const GONE: Key = key("gone", Form::Boolean, "Whether the parent is gone.");

pub const EXPECT: &[Key] = &[CHILDREN, ABSENT, WAITING, STATUS, CONDITIONS, PATHS, ERROR, SNAPSHOT];
pub(super) const STEP_EXPECT: &[Key] =
    &[CHILDREN, ABSENT, WAITING, STATUS, CONDITIONS, PATHS, ERROR, SNAPSHOT, DELETED, GONE];

#[derive(Default)]
pub(super) struct Expect<'a> {
    pub children: &'a [Entry],
    pub absent: Vec<(String, Place)>,
    pub waiting: Option<(Vec<String>, &'a Place)>,
    pub status: Option<&'a Node>,
    pub conditions: &'a [Entry],
    pub paths: Vec<(JsonPath, &'a Entry)>,
    pub error: Option<(&'a str, &'a Place)>,
    pub snapshot: Option<&'a Place>,
    pub deleted: Option<(Vec<String>, &'a Place)>,
    pub gone: Option<(bool, &'a Place)>,
}

impl<'a> Expect<'a> {
    pub fn parse(case: &Section<'a>, keys: &[Key], rule: &Rule, found: &mut Diagnostics) -> Option<Expect<'a>> {
        let errors = found.errors();
        let section = case.section("expect", keys, found)?;
        let waiting = section.strings("waiting", found);
        let deleted = section.strings("deleted", found);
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
            deleted: section
                .get("deleted")
                .map(|_| (deleted.iter().map(|(child, _)| child.clone()).collect(), section.place("deleted"))),
            gone: section.get("gone").map(|_| (section.flag("gone", found), section.place("gone"))),
        };
        for (child, place) in &deleted {
            found.keep(check_id(child.split('/').next().unwrap_or_default(), place, rule));
        }
        let written = expect.children.iter().map(|entry| (&entry.key, &entry.place));
        for (id, place) in written.chain(expect.absent.iter().chain(&waiting).map(|(id, place)| (id, place))) {
            found.keep(check_id(id, place, rule));
        }
        for entry in expect.children.iter().filter(|entry| entry.value.is_null()) {
            let error = Diagnostic::error(&entry.place, format!("nothing is expected of `{}`", entry.key));
            found.push(error.help("write `{}` if it need only exist, or list it under `absent`"));
        }
        if expect.is_empty() && found.errors() == errors {
            let keys: Vec<&str> = keys.iter().map(|key| key.name).collect();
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
            && self.deleted.is_none()
            && self.gone.is_none()
    }
}

pub(super) fn check_id(id: &str, place: &Place, rule: &Rule) -> Result<(), Diagnostic> {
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
