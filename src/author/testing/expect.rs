//! Reading what a case expects.

use crate::rule::keys::{Form, Key, key};
use crate::rule::{PATCH_PREFIX, Rule, Section, Step, Timing};
use crate::template::JsonPath;
use crate::yaml::{Diagnostic, Diagnostics, Entry, Node, Place, suggest};

const IDS: Form = Form::List(&Form::String);

const CHILDREN: Key =
    key("children", Form::Named(&Form::Any), "A part of each child, by id; a list for a child with `for`.");
const PATCHES: Key = key("patches", Form::Named(&Form::Any), "A part of each patch, by id; a list for one with `for`.");
const ABSENT: Key = key("absent", IDS, "Children and patches that are not wanted.");
const WAITING: Key =
    key("waiting", IDS, "All the children and patches that are held back, by `after` or by what they read.");
const STATUS: Key = key("status", Form::Named(&Form::Any), "A part of the parent's status.");
const CONDITIONS: Key =
    key("conditions", Form::Named(&Form::Any), "By type: true, false, Unknown, or a part of the condition.");
const PATHS: Key =
    key("paths", Form::Named(&Form::Any), "What each JSONPath finds in `children`, `status` and `conditions`.");
const ERROR: Key = key("error", Form::String, "Words of the error: the parent is invalid, or cannot be rendered.");
const SNAPSHOT: Key = key("snapshot", Form::Boolean, "Compares everything with what `bylaw test --update` recorded.");
const DELETED: Key = key("deleted", IDS, "All the children that are deleted in this step, as `ID` or `ID/NAME`.");
const GONE: Key = key("gone", Form::Boolean, "Whether the parent is gone.");
const EXPIRED: Key = key("expired", Form::Boolean, "Whether the parent is deleted for its `expire`.");
const WAKES: Key = key("wakes", Form::String, "The moment at which the parent is next woken, or `never`.");

pub const EXPECT: &[Key] =
    &[CHILDREN, ABSENT, WAITING, STATUS, CONDITIONS, PATHS, ERROR, SNAPSHOT, PATCHES, EXPIRED, WAKES];
pub(super) const STEP_EXPECT: &[Key] =
    &[CHILDREN, ABSENT, WAITING, STATUS, CONDITIONS, PATHS, ERROR, SNAPSHOT, DELETED, GONE, PATCHES, EXPIRED, WAKES];

#[derive(Default)]
pub(super) struct Expect<'a> {
    /// Of children and patches, by the ids that records give them, as are `absent` and `waiting`.
    pub objects: Vec<(String, &'a Entry)>,
    pub absent: Vec<(String, Place)>,
    pub waiting: Option<(Vec<String>, &'a Place)>,
    pub status: Option<&'a Node>,
    pub conditions: &'a [Entry],
    pub paths: Vec<(JsonPath, &'a Entry)>,
    pub error: Option<(&'a str, &'a Place)>,
    pub snapshot: Option<&'a Place>,
    pub deleted: Option<(Vec<String>, &'a Place)>,
    pub gone: Option<(bool, &'a Place)>,
    pub expired: Option<(bool, &'a Place)>,
    pub wakes: Option<(&'a str, &'a Place)>,
}

impl<'a> Expect<'a> {
    pub fn parse(case: &Section<'a>, keys: &[Key], rule: &Rule, found: &mut Diagnostics) -> Option<Expect<'a>> {
        let errors = found.errors();
        // The last keys are offered only to the rules that they make sense for.
        let unused = match (rule.timing, rule.patches().next()) {
            (Timing::Never, None) => 3,
            (Timing::Never, Some(_)) => 2,
            _ => 0,
        };
        let keys = &keys[..keys.len() - unused];
        let section = case.section("expect", keys, found)?;
        let [absent, waiting] = ["absent", "waiting"].map(|key| {
            let ids = section.strings(key, found).into_iter();
            Vec::from_iter(ids.filter_map(|(id, place)| Some((found.keep(record_id(&id, &place, rule))?, place))))
        });
        let mut objects = Vec::new();
        for (group, entry) in ["children", "patches"]
            .map(|it| (it, section.entries(it, found)))
            .into_iter()
            .flat_map(|(group, all)| all.iter().map(move |it| (group, it)))
        {
            objects.extend(found.keep(member(group, &entry.key, &entry.place, rule)).map(|id| (id, entry)));
        }
        let deleted = section.strings("deleted", found);
        let has_status = !section.entries("status", found).is_empty();
        let paths = section
            .entries("paths", found)
            .iter()
            .filter_map(|entry| Some((found.keep(parse_path(entry, rule))?, entry)));
        let expect = Expect {
            paths: paths.collect(),
            objects,
            absent,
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
            expired: section.get("expired").map(|_| (section.flag("expired", found), section.place("expired"))),
            wakes: section.string("wakes", found).map(|moment| (moment, section.place("wakes"))),
        };
        for (child, place) in &deleted {
            found.keep(check_id(child.split('/').next().unwrap_or_default(), place, rule));
        }
        for (_, entry) in expect.objects.iter().filter(|(_, entry)| entry.value.is_null()) {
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
        self.objects.len() + self.absent.len() + self.conditions.len() + self.paths.len() == 0
            && self.waiting.is_none()
            && self.status.is_none()
            && self.error.is_none()
            && self.snapshot.is_none()
            && self.deleted.is_none()
            && self.gone.is_none()
            && self.expired.is_none()
            && self.wakes.is_none()
    }
}

pub(super) fn check_id(id: &str, place: &Place, rule: &Rule) -> Result<(), Diagnostic> {
    member("children", id, place, rule).map(drop)
}

/// The id that records give this member of `children` or `patches`.
fn member(group: &str, id: &str, place: &Place, rule: &Rule) -> Result<String, Diagnostic> {
    let members = || rule.steps.iter().filter(|step| step.group() == group);
    members().find(|step| step.id == id).map(Step::record_id).ok_or_else(|| {
        let what = if group == "children" { "child" } else { "patch" };
        Diagnostic::error(place, format!("the rule `{}` has no {what} `{id}`", rule.name))
            .help(suggest(id, members().map(|step| step.id.as_str())))
    })
}

/// A child goes before a patch with the same id, which is then written `patches.ID`.
fn record_id(id: &str, place: &Place, rule: &Rule) -> Result<String, Diagnostic> {
    let as_patch = || member("patches", id.strip_prefix(PATCH_PREFIX).unwrap_or(id), place, rule);
    member("children", id, place, rule).or_else(|error| as_patch().map_err(|_| error))
}

/// A path that starts nowhere finds nothing, and so would pass for an absence. Its start is therefore checked.
fn parse_path(entry: &Entry, rule: &Rule) -> Result<JsonPath, Diagnostic> {
    const HELP: &str = "start with `children.ID`, `status` or `conditions`";
    let path = entry.key.parse().map_err(|message| Diagnostic::error(&entry.place, message).help(HELP))?;
    let start = entry.key.trim_start_matches(['{', '$']);
    let mut keys = start.strip_prefix('.').unwrap_or(start).split(['.', '[', '}']);
    match (keys.next().unwrap_or_default(), keys.next().unwrap_or_default()) {
        (group @ ("children" | "patches"), id) if id.starts_with(char::is_alphanumeric) => {
            member(group, id, &entry.place.find(id), rule)?;
        }
        ("" | "*" | "children" | "patches" | "status" | "conditions", _) => {}
        (root, _) => {
            return Err(
                Diagnostic::error(&entry.place.find(root), format!("a path cannot start at `{root}`")).help(HELP)
            );
        }
    }
    Ok(path)
}
