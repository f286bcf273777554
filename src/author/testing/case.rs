//! Reading one case: its rule, its parent, and the objects around it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::expect::{EXPECT, Expect};
use super::step::{self, STEP, Step};
use crate::kinds::Kind;
use crate::object::json;
use crate::plan::{Fixtures, Operator, Preview};
use crate::rule::Rule;
use crate::rule::Section;
use crate::rule::keys::{Form, Key, key, required};
use crate::yaml::{self, Diagnostic, Diagnostics, Node, Place, Source, suggest};

pub const CASE: &[Key] = &keys(true);
/// Its steps have expectations of their own.
const CASE_WITH_STEPS: &[Key] = &keys(false);

const fn keys(needs_expect: bool) -> [Key; 10] {
    [
        required("name", Form::String, "What the case shows, as a sentence."),
        key("rule", Form::String, "The rule's name, where neither the parent's kind nor the file's name tells it."),
        required("parent", Form::Any, "The parent, or the path of a file with it. Its kind and name may be left out."),
        key(
            "objects",
            Form::List(&Form::Any),
            "Objects that exist already: for lookups, and children with their status.",
        ),
        key("env", Form::Named(&Form::Any), "Values of the operator's variables."),
        key("now", Form::String, "The time, as a moment; the start of 1970 when absent."),
        key("assumeReady", Form::Boolean, "Each child is ready as soon as it is written."),
        key("deleting", Form::Boolean, "The parent is being deleted."),
        Key { required: needs_expect, ..key("expect", Form::Section(EXPECT), "What must come of it.") },
        key(
            "steps",
            Form::List(&Form::Section(STEP)),
            "What happens next: children get statuses, or the parent changes.",
        ),
    ]
}

const DEFAULT_NAME: &str = "example";

pub(super) struct Case<'a> {
    pub name: &'a str,
    pub place: Place,
    pub rule: &'a Arc<Rule>,
    pub parent: Value,
    pub parent_place: Place,
    pub objects: Vec<Value>,
    pub env: BTreeMap<&'a str, &'a str>,
    pub preview: Preview,
    now: Option<Timestamp>,
    pub expect: Expect<'a>,
    pub steps: Vec<Step<'a>>,
}

impl<'a> Case<'a> {
    /// The case, unless it has an error. Either way every mistake is in `found`.
    pub fn parse(node: &'a Node, rules: &'a [Arc<Rule>], found: &mut Diagnostics) -> Option<Case<'a>> {
        if node.list().is_ok() {
            let error = Diagnostic::error(&node.place, "a test file holds one case in each document, not a list");
            found.push(error.help("put `---` between the cases"));
            return None;
        }
        let errors = found.errors();
        let has_steps = node.entry("steps").is_some();
        let section = Section::new(node, if has_steps { CASE_WITH_STEPS } else { CASE }, "a case", &node.place, found);
        let mut objects = step::objects(&section, found);
        let written = section.get("parent")?;
        let mut parent = match written.as_str() {
            Some(path) => found.keep(parent_in_file(path, &written.place, rules, &mut objects))?,
            None => found.keep(written.map()).map(|_| written.to_json())?,
        };
        let rule = found.keep(rule_of(&section, &parent, rules))?;
        let deleting = section.flag("deleting", found);
        found.keep(complete(&mut parent, rule, deleting, &written.place));
        let mut env = BTreeMap::new();
        for entry in section.entries("env", found) {
            if !rule.env.contains_key(&entry.key) {
                let error = Diagnostic::error(&entry.place, format!("the rule's `env` has no `{}`", entry.key));
                found.push(error.help(suggest(&entry.key, rule.env.keys().map(String::as_str))));
            }
            env.extend(found.keep(entry.value.text()).map(|value| (entry.key.as_str(), value)));
        }
        let expect = match section.get("expect") {
            None if has_steps => Expect::default(),
            None => return None,
            Some(_) => Expect::parse(&section, EXPECT, rule, found)?,
        };
        let case = Case {
            expect,
            steps: Step::parse_all(&section, rule, found),
            now: step::now(&section, found),
            name: section.string("name", found)?,
            place: section.place("name").clone(),
            parent_place: section.place("parent").clone(),
            preview: if section.flag("assumeReady", found) { Preview::AllChildren } else { Preview::FirstPass },
            rule,
            parent,
            objects,
            env,
        };
        (found.errors() == errors).then_some(case)
    }

    /// The name of the snapshot after so many steps.
    pub fn snapshot_name(&self, steps: usize) -> String {
        if steps == 0 { self.name.into() } else { format!("{} (step {steps})", self.name) }
    }

    pub fn has_snapshot(&self, name: &str) -> bool {
        let mut all = std::iter::once(&self.expect).chain(self.steps.iter().map(|step| &step.expect)).enumerate();
        all.any(|(steps, expect)| expect.snapshot.is_some() && self.snapshot_name(steps) == name)
    }

    /// The process's own variables are not read, so a case gives the same result anywhere.
    pub fn operator(&self) -> Result<Operator, Diagnostic> {
        Operator::new(self.rule.clone(), |name| self.env.get(name).map(|value| (*value).into()))
            .map_err(|unset| Diagnostic::error(&self.place, unset.message).help("give it under the case's `env`"))
    }

    pub fn fixtures<'f>(&'f self, rules: &'f [Arc<Rule>]) -> Fixtures<'f> {
        let namespace = self.parent["metadata"]["namespace"].as_str().unwrap_or("default");
        let mut fixtures = Fixtures::new(rules, namespace, self.objects.clone());
        self.now.into_iter().for_each(|now| fixtures.set_now(now));
        fixtures
    }
}

/// The first object of the file that a rule watches. The others join `objects`.
fn parent_in_file(path: &str, at: &Place, rules: &[Arc<Rule>], objects: &mut Vec<Value>) -> Result<Value, Diagnostic> {
    let path = at.source.path.parent().unwrap_or(Path::new("")).join(path);
    let bytes = std::fs::read(&path).map_err(|error| {
        Diagnostic::error(at, format!("cannot read {}: {error}", path.display()))
            .help("give the path from this file's folder, or write the parent here as a map")
    })?;
    let mut all: Vec<Value> = yaml::read_objects(&Source::decode(&path, &bytes)?)?.iter().map(Node::to_json).collect();
    let index = all.iter().position(|object| rules.iter().any(|rule| rule.serves(&Kind::of(object))));
    let parent = all.remove(index.ok_or_else(|| {
        Diagnostic::error(at, format!("no rule watches an object of {}", path.display()))
            .help("compare its `apiVersion` and `kind` with the rule's `watch`")
    })?);
    objects.extend(all);
    Ok(parent)
}

fn rule_of<'a>(case: &Section, parent: &Value, rules: &'a [Arc<Rule>]) -> Result<&'a Arc<Rule>, Diagnostic> {
    let names = || rules.iter().map(|rule| rule.name.as_str());
    if let Some(node) = case.get("rule") {
        let name = node.string()?;
        let unknown = || Diagnostic::error(&node.place, format!("there is no rule `{name}`"));
        return rules.iter().find(|rule| rule.name == name).ok_or_else(|| unknown().help(suggest(name, names())));
    }
    let place = case.place("parent");
    let mut candidates: Vec<_> = rules.iter().collect();
    if let Some(kind) = parent["kind"].as_str() {
        candidates.retain(|rule| rule.watch.kind.name == kind);
        if candidates.is_empty() {
            let help = suggest(kind, rules.iter().map(|rule| rule.watch.kind.name.as_str()));
            return Err(Diagnostic::error(place, format!("no rule watches the kind `{kind}`")).help(help));
        }
    }
    let stem = place.source.path.with_extension("").with_extension("");
    if candidates.len() > 1 {
        candidates.retain(|rule| rule.place.source.path.with_extension("") == stem);
    }
    match candidates[..] {
        [rule] => Ok(rule),
        _ => Err(Diagnostic::error(place, "it is not clear which rule this case is for")
            .help(format!("add `rule:` with one of {}", names().collect::<Vec<_>>().join(", ")))),
    }
}

/// Fills in what a case may leave out of its parent.
fn complete(parent: &mut Value, rule: &Rule, deleting: bool, at: &Place) -> Result<(), Diagnostic> {
    let kind = &rule.watch.kind;
    let mut whole = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": DEFAULT_NAME}});
    if deleting {
        whole["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:00Z".into();
    }
    json::drop_nulls(parent);
    json::merge(&mut whole, parent.take());
    *parent = whole;
    if !rule.serves(&Kind::of(parent)) {
        let message = format!("the rule `{}` watches {kind}, not {}", rule.name, Kind::of(parent));
        return Err(Diagnostic::error(at, message).help("leave `apiVersion` and `kind` out, and the rule's are used"));
    }
    Ok(())
}
