//! Reading the steps of a case.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::expect::{Expect, STEP_EXPECT, check_id};
use crate::author::status::Status;
use crate::object::moment;
use crate::rule::keys::{Form, Key, key, required};
use crate::rule::{Rule, Section};
use crate::yaml::{Content, Diagnostic, Diagnostics, Entry, Node, Place};

pub(super) const STEP: &[Key] = &[
    key("statuses", Form::Named(&Form::Any), "Fields for children's statuses, by id; a list gives one to each item."),
    key("objects", Form::List(&Form::Any), "Objects to create, or to merge into those that have their names."),
    key("parent", Form::Named(&Form::Any), "A change to the parent, merged into it; `null` removes a field."),
    key("now", Form::String, "The moment that the clock is set to."),
    key("deleting", Form::Boolean, "The parent is deleted."),
    required("expect", Form::Section(STEP_EXPECT), "What must come of it."),
];

pub(super) struct Step<'a> {
    pub place: &'a Place,
    pub statuses: Vec<(&'a Entry, Given)>,
    pub objects: Vec<Value>,
    pub parent: Option<&'a Node>,
    /// Where the step says that the parent is deleted, if it does.
    pub deleting: Option<&'a Place>,
    pub now: Option<Timestamp>,
    pub expect: Expect<'a>,
}

/// What a step gives the objects of one child.
pub(super) enum Given {
    ToAll(Status),
    /// In order. One with none is left as it is.
    ToEach(Vec<Option<Status>>),
}

impl<'a> Step<'a> {
    pub fn parse_all(case: &Section<'a>, rule: &Rule, found: &mut Diagnostics) -> Vec<Step<'a>> {
        let errors = found.errors();
        let written = case.items("steps", found);
        if case.has("steps") && written.is_empty() && found.errors() == errors {
            let error = Diagnostic::error(case.place("steps"), "there is no step");
            found.push(error.help("write one with `statuses` and `expect`, or leave `steps` out"));
        }
        if case.has("steps") && case.flag("assumeReady", found) {
            let error = Diagnostic::error(case.place("assumeReady"), "with `steps`, statuses say what is ready");
            found.push(error.help("leave `assumeReady` out, and give each child that must be ready its status"));
        }
        written.iter().filter_map(|node| Step::parse(node, rule, found)).collect()
    }

    fn parse(node: &'a Node, rule: &Rule, found: &mut Diagnostics) -> Option<Step<'a>> {
        let section = Section::new(node, STEP, "a step", &node.place, found);
        let statuses = section.entries("statuses", found).iter();
        let statuses = statuses.filter_map(|entry| Some((entry, Given::parse(entry, rule, found)?))).collect();
        let parent = section.get("parent").filter(|parent| found.keep(check_change(parent)).is_some());
        let objects = objects(&section, found);
        let deleting = section.flag("deleting", found).then(|| section.place("deleting"));
        section.get("expect")?;
        let expect = Expect::parse(&section, STEP_EXPECT, rule, found)?;
        Some(Step {
            place: section.place("expect"),
            statuses,
            objects,
            parent,
            deleting,
            now: now(&section, found),
            expect,
        })
    }
}

impl Given {
    fn parse(Entry { key: id, place, value }: &Entry, rule: &Rule, found: &mut Diagnostics) -> Option<Given> {
        found.keep(check_id(id, place, rule))?;
        let is_repeated = rule.children().any(|(step, child)| step.id == *id && child.is_list());
        let error = match &value.content {
            Content::List(items) if is_repeated => {
                let each = items.iter().map(|item| if item.is_null() { None } else { Status::parse(item, found) });
                return Some(Given::ToEach(each.collect()));
            }
            Content::List(_) => Diagnostic::error(place, format!("`{id}` has no `for`, so it takes one status")),
            _ if value.is_null() => Diagnostic::error(place, format!("`{id}` is given no status")),
            _ => return Status::parse(value, found).map(Given::ToAll),
        };
        found.push(error.help("write a map of its fields"));
        None
    }
}

fn check_change(parent: &Node) -> Result<(), Diagnostic> {
    parent.map()?;
    let fixed = [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    let Some((path, node)) = fixed.into_iter().find_map(|path| Some((path, parent.at(path)?))) else {
        return parent.get("metadata").map_or(Ok(()), |metadata| metadata.map().map(drop));
    };
    let error = Diagnostic::error(&node.place, format!("a step cannot change the parent's `{}`", path.join(".")));
    Err(error.help("write only the fields that change"))
}

/// The `now` of a case or of a step.
pub(super) fn now(section: &Section, found: &mut Diagnostics) -> Option<Timestamp> {
    let error = Diagnostic::error(section.place("now"), "`now` needs a moment");
    let parsed = moment::parse(section.string("now", found)?);
    found.keep(parsed.ok_or_else(|| error.help("write it with its zone, such as 2027-01-31T08:00:00Z")))
}

/// The `objects` of a case or of a step.
pub(super) fn objects(section: &Section, found: &mut Diagnostics) -> Vec<Value> {
    let objects = section.items("objects", found);
    objects.iter().filter_map(|object| check_object(object).err()).for_each(|error| found.push(error));
    objects.iter().map(Node::to_json).collect()
}

fn check_object(object: &Node) -> Result<(), Diagnostic> {
    object.map()?;
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
        let missing = || {
            Diagnostic::error(&object.place, format!("this object has no `{}`", path.join(".")))
                .help("each of `objects` has `apiVersion`, `kind` and `metadata.name`")
        };
        object.at(path).ok_or_else(missing)?.string()?;
    }
    Ok(())
}
