//! Reading one map of a rule, whose keys a table gives.

use super::keys::Key;
use crate::yaml::{Diagnostic, Diagnostics, Node, Place, nearest, suggest};

/// A map whose keys were checked against one of the tables.
pub struct Section<'a> {
    node: &'a Node,
}

impl<'a> Section<'a> {
    /// Reports unknown and missing keys. `title` names the map in messages, and `at` is where its own key is.
    pub fn new(node: &'a Node, keys: &[Key], title: &str, at: &Place, found: &mut Diagnostics) -> Section<'a> {
        let section = Section { node };
        let Some(entries) = found.keep(node.map()) else { return section };
        let names = || keys.iter().map(|key| key.name);
        let mut explained = Vec::new();
        for entry in entries.iter().filter(|entry| !names().any(|name| name == entry.key)) {
            let in_template = ["apiVersion", "kind", "metadata", "spec", "data"].contains(&&*entry.key);
            let help = match entry.key.strip_prefix('$').unwrap_or(&entry.key) {
                _ if in_template && names().any(|name| name == "template") => {
                    explained.push("template");
                    "the object itself goes under `template:`".into()
                }
                word => suggest(word, names()),
            };
            explained.extend(nearest(&entry.key, names()));
            found.push(Diagnostic::error(&entry.place, format!("unknown key `{}` in {title}", entry.key)).help(help));
        }
        for key in
            keys.iter().filter(|key| key.required && section.get(key.name).is_none() && !explained.contains(&key.name))
        {
            let message = format!("{title} has no `{}`", key.name);
            found.push(Diagnostic::error(at, message).help(format!("add `{}`: {}", key.name, as_clause(key.doc))));
        }
        section
    }

    /// The section under `key`, even if nothing is written in it.
    pub fn section(&self, key: &str, keys: &[Key], found: &mut Diagnostics) -> Option<Section<'a>> {
        let entry = self.node.entry(key)?;
        Some(Section::new(&entry.value, keys, &format!("`{key}`"), &entry.place, found))
    }

    /// Whether `key` is written, even with nothing after it.
    pub fn has(&self, key: &str) -> bool {
        self.node.entry(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.node.get(key).filter(|node| !node.is_null())
    }

    /// Where `key` is written, else where the map is.
    pub fn place(&self, key: &str) -> &'a Place {
        self.node.entry(key).map_or(&self.node.place, |entry| &entry.place)
    }

    pub fn string(&self, key: &str, found: &mut Diagnostics) -> Option<&'a str> {
        found.keep(self.get(key)?.string())
    }

    pub fn flag(&self, key: &str, found: &mut Diagnostics) -> bool {
        self.get(key).and_then(|node| found.keep(node.boolean())).unwrap_or(false)
    }

    pub fn entries(&self, key: &str, found: &mut Diagnostics) -> &'a [crate::yaml::Entry] {
        self.get(key).and_then(|node| found.keep(node.map())).unwrap_or_default()
    }

    pub fn items(&self, key: &str, found: &mut Diagnostics) -> &'a [Node] {
        self.get(key).and_then(|node| found.keep(node.list())).unwrap_or_default()
    }

    /// A list of strings with their places; one alone needs no brackets.
    pub fn strings(&self, key: &str, found: &mut Diagnostics) -> Vec<(String, Place)> {
        let nodes = match self.get(key) {
            Some(one) if one.as_str().is_some() => std::slice::from_ref(one),
            _ => self.items(key, found),
        };
        nodes.iter().filter_map(|node| Some((found.keep(node.string())?.to_owned(), node.place.clone()))).collect()
    }

    pub fn one_of(&self, key: &str, choices: &[&'static str], found: &mut Diagnostics) -> Option<&'a str> {
        let (node, text) = (self.get(key)?, self.string(key, found)?);
        if !choices.contains(&text) {
            found.push(not_one_of(key, text, choices, &node.place));
        }
        Some(text)
    }

    pub fn duration(&self, key: &str, found: &mut Diagnostics) -> Option<std::time::Duration> {
        let node = self.get(key)?;
        let parsed = super::parse_duration(found.keep(node.text())?);
        found.keep(
            parsed.map_err(|message| {
                Diagnostic::error(&node.place, message).help("give a number and its unit: s, m or h")
            }),
        )
    }
}

fn as_clause(sentence: &str) -> String {
    let (first, rest) = sentence.split_at(1);
    let is_acronym = rest.starts_with(char::is_uppercase);
    format!("{}{}", if is_acronym { first.into() } else { first.to_lowercase() }, rest.trim_end_matches('.'))
}

pub(super) fn not_one_of(key: &str, text: &str, choices: &[&str], place: &Place) -> Diagnostic {
    Diagnostic::error(place, format!("`{key}` cannot be `{text}`")).help(suggest(text, choices.iter().copied()))
}
