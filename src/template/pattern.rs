//! A regular expression in Go's syntax, as a schema's `pattern` and the `regex_` filters take it.

use regex::{Captures, Regex, RegexBuilder};

use crate::gotemplate::re2::{self, Fault, Size, Translation};

/// What a compiled pattern may keep for its searches, on each thread that has used it.
const SEARCH_MEMORY: usize = 256 << 10;

pub(crate) struct Pattern {
    pub(super) regex: Regex,
    names: Vec<String>,
    pub(super) size: Size,
    pub(super) is_unbounded: bool,
}

/// A piece of a replacement.
pub(super) enum Part<'a> {
    Text(&'a str),
    /// The name or the number in `$name` or `${name}`.
    Group(&'a str),
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Pattern, Fault> {
        Pattern::compile(re2::translate(text)?)
    }

    /// Whether Go takes it, which needs no compiling.
    pub(crate) fn check(text: &str) -> Result<(), Fault> {
        re2::translate(text).map(drop)
    }

    pub(super) fn compile(Translation { text, names, size, is_unbounded }: Translation) -> Result<Pattern, Fault> {
        let regex = RegexBuilder::new(&text).dfa_size_limit(SEARCH_MEMORY).build();
        Ok(Pattern { regex: regex.map_err(|_| "it is past the limit on size")?, names, size, is_unbounded })
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The groups that a replacement means by `name`. Several may share one.
    pub(super) fn groups(&self, name: &str) -> Vec<usize> {
        let is_meant = |&index: &usize| match name.parse::<usize>() {
            Ok(number) if name == "0" || !name.starts_with('0') => index == number,
            _ => index > 0 && self.names[index - 1] == name,
        };
        (0..=self.names.len()).filter(is_meant).collect()
    }
}

/// What the first of these groups that took part has matched.
pub(super) fn captured<'t>(captures: &Captures<'t>, groups: &[usize]) -> &'t str {
    groups.iter().find_map(|&group| captures.get(group)).map_or("", |found| found.as_str())
}

/// Reads a replacement as Go does: `$$` is a dollar, and so is a `$` before no name.
pub(super) fn parts(mut rest: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((text, after)) = rest.split_once('$') {
        let inside = after.strip_prefix('{');
        let start = inside.unwrap_or(after);
        let (name, end) = start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
        let end = if inside.is_some() { end.strip_prefix('}') } else { Some(end) };
        let (part, after) = match end.filter(|_| !name.is_empty()) {
            Some(end) => (Part::Group(name), end),
            None => (Part::Text("$"), after.strip_prefix('$').unwrap_or(after)),
        };
        parts.extend([Part::Text(text), part]);
        rest = after;
    }
    parts.push(Part::Text(rest));
    parts
}
