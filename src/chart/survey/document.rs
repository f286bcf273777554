//! Follows the lines of one way through a template, for the `apiVersion` and `kind` of each object that it writes.

use std::collections::BTreeSet;

use crate::chart::output::events;

pub type Kinds = BTreeSet<(String, String)>;

/// What stands for a line that no longer matters.
const SKIPPED: &str = "#";
const HOOK: &str = "helm.sh/hook";
const MAX_LINE: usize = 256;

/// The document that is being written. Ways that agree in all of this are followed as one.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Document {
    line: String,
    /// The column of the object's own keys.
    column: Option<usize>,
    api_version: String,
    kind: String,
    has_metadata: bool,
    is_test: bool,
    /// Whether the objects are the items of a `List`.
    is_in_list: bool,
    /// Whether this may as well be a part of an object, so that only what has `metadata` counts.
    is_doubtful: bool,
}

/// A line's key and value, and the column of the key.
struct Entry<'l> {
    column: usize,
    starts_item: bool,
    key: &'l str,
    value: Option<&'l str>,
}

fn entry(line: &str) -> Entry<'_> {
    let item = line.trim_start().strip_prefix("- ");
    let content = item.unwrap_or(line).trim_start();
    let (key, value) = content.split_once(':').map_or((content, None), |(key, value)| (key, Some(value)));
    Entry { column: line.len() - content.len(), starts_item: item.is_some(), key: unquoted(key), value }
}

fn unquoted(text: &str) -> &str {
    text.split(" #").next().unwrap_or(text).trim().trim_matches(['"', '\'', ','])
}

pub fn is_kind(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_uppercase()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The text if it is an `apiVersion`, and else "".
pub fn api_version(text: &str) -> &str {
    let version = text.rsplit('/').next().and_then(|last| last.strip_prefix('v'));
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(&byte)) && !text.starts_with('/');
    if is_plain && version.is_some_and(|it| it.starts_with(|first: char| first.is_ascii_digit())) { text } else { "" }
}

impl Document {
    pub fn doubtful() -> Document {
        Document { is_doubtful: true, ..Document::default() }
    }

    pub fn is_in_list(&self) -> bool {
        self.is_in_list
    }

    pub fn is_at_margin(&self) -> bool {
        self.line.trim().is_empty() && self.line.len() <= self.column.unwrap_or(0)
    }

    /// Whether what is written next is part of a value that matters.
    pub fn awaits_value(&self) -> bool {
        entry(&self.line).value.is_some()
    }

    pub fn write(&mut self, text: &str, kinds: &mut Kinds) {
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line(kinds);
            }
            if let Some(inside) = part.strip_prefix('{').filter(|_| self.line.is_empty() && self.column.is_none()) {
                // An object on one line. Its own keys are those that no other bracket holds.
                let mut depth = 0;
                let is_own_comma = |sign| {
                    depth += i32::from(matches!(sign, '{' | '[')) - i32::from(matches!(sign, '}' | ']'));
                    depth < 0 || (depth == 0 && sign == ',')
                };
                for pair in inside.split(is_own_comma) {
                    self.line = pair.trim().into();
                    self.end_line(kinds);
                }
            } else if self.line != SKIPPED {
                self.line += &part[..part.floor_char_boundary(MAX_LINE)];
                self.skip_if_idle(kinds);
            }
        }
    }

    fn skip_if_idle(&mut self, kinds: &mut Kinds) {
        let Entry { column, key, .. } = entry(&self.line);
        let is_own = self.column.is_none_or(|own| column <= own) && matches!(key, "apiVersion" | "kind");
        if !(is_own || key == HOOK || self.line.trim().is_empty()) || self.line.len() > MAX_LINE {
            self.end_line(kinds);
            self.line = SKIPPED.into();
        }
    }

    fn end_line(&mut self, kinds: &mut Kinds) {
        let line = std::mem::take(&mut self.line);
        let Entry { column, starts_item, key, value } = entry(&line);
        if line.starts_with("---") {
            self.finish(kinds);
            (self.column, self.is_in_list) = (None, false);
            return;
        }
        let Some(value) = value.map(unquoted).filter(|_| !key.starts_with('#')) else { return };
        if key == HOOK {
            self.is_test = value.contains(['t', 'r']) && !value.contains('?') && events(value).is_empty();
        } else if self.column.is_none_or(|own| column <= own) && (self.is_in_list || !starts_item) {
            // Two objects with no `---` between them are a way that no values take.
            if starts_item || (key == "kind" && !self.kind.is_empty()) {
                let api_version = self.api_version.clone();
                self.finish(kinds);
                self.api_version = if starts_item { String::new() } else { api_version };
            }
            self.column = Some(column);
            match key {
                "apiVersion" => {
                    if !self.api_version.is_empty() && !self.kind.is_empty() {
                        self.finish(kinds);
                    }
                    self.api_version = api_version(value).into();
                }
                "kind" if is_kind(value) => self.kind = value.into(),
                "metadata" => self.has_metadata = true,
                "items" if self.kind.ends_with("List") => *self = Document { is_in_list: true, ..Document::default() },
                _ => {}
            }
        }
    }

    pub fn close(mut self, kinds: &mut Kinds) {
        self.end_line(kinds);
        self.finish(kinds);
    }

    fn finish(&mut self, kinds: &mut Kinds) {
        let next = Document {
            column: self.column,
            is_in_list: self.is_in_list,
            is_doubtful: self.is_doubtful,
            ..Document::default()
        };
        let Document { api_version, kind, has_metadata, is_test, is_doubtful, .. } = std::mem::replace(self, next);
        if !matches!(&*kind, "" | "List") && !is_test && (!is_doubtful || (has_metadata && !api_version.is_empty())) {
            kinds.insert((api_version, kind));
        }
    }
}
