//! The `health` of a rule or a library.

use std::sync::Arc;

use super::keys;
use super::section::Section;
use crate::kinds::{Health, Kind};
use crate::object::Object;
use crate::template::Compiler;
use crate::template::health::{Check, Criteria, Pattern};
use crate::yaml::{Diagnostic, Diagnostics, Entry};

/// One entry of `health`.
#[derive(Debug, Clone)]
pub(super) struct Described {
    pub written: Entry,
    pub pattern: Pattern,
    pub check: Arc<Check>,
}

pub(super) fn parse(top: &Section, found: &mut Diagnostics) -> Vec<Described> {
    top.entries("health", found).iter().filter_map(|entry| described(entry, found)).collect()
}

fn described(entry: &Entry, found: &mut Diagnostics) -> Option<Described> {
    let section = Section::new(&entry.value, keys::HEALTH, "an entry of `health`", &entry.place, found);
    if section.get("ready").is_none() && section.get("failed").is_none() {
        let error = Diagnostic::error(&entry.place, "an entry of `health` needs `ready` or `failed`");
        found.push(error.help("write `ready: self | condition('Ready')`, or `ready: true` for a kind with no status"));
    }
    let [ready, failed] = ["ready", "failed"].map(|key| Compiler::new(found).expression(section.get(key)?));
    for read in ready
        .iter()
        .chain(&failed)
        .flat_map(|program| &program.reads)
        .filter(|read| read.root != "self" && !read.is_of_clock())
    {
        let error = Diagnostic::error(&read.place_of(0), format!("`{}` is not known here", read.root));
        found.push(error.help("`health` reads only `self`, the object; a child's own `ready` can read more"));
    }
    let pattern = entry.key.parse().map_err(|message: String| {
        Diagnostic::error(&entry.place, message).help("write `Kind.group`, a group, or `*.suffix`, with no version")
    });
    Some(Described { written: entry.clone(), pattern: found.keep(pattern)?, check: Arc::new(Check { ready, failed }) })
}

/// An object's health where no rule has a say.
pub(crate) fn built_in_health(kind: &Kind, object: &Arc<Object>) -> Health {
    Criteria::built_in(kind).judge(object).health
}
