//! Changing a manifest in place, so that its keys stay in the order in which they were written.

use serde_json::Value;

use crate::yaml::{Content, Entry, Node};

pub fn text<'a>(node: &'a Node, keys: &[&str]) -> &'a str {
    node.at(keys).and_then(Node::as_str).unwrap_or_default()
}

pub fn items<'a>(node: &'a Node, keys: &[&str]) -> &'a [Node] {
    node.at(keys).and_then(|list| list.list().ok()).unwrap_or_default()
}

pub fn entries<'a>(node: &'a Node, keys: &[&str]) -> &'a [Entry] {
    node.at(keys).and_then(|map| map.map().ok()).unwrap_or_default()
}

pub fn at_mut<'a>(node: &'a mut Node, keys: &[&str]) -> Option<&'a mut Node> {
    keys.iter().try_fold(node, |node, key| match &mut node.content {
        Content::Map(entries) => entries.iter_mut().find(|entry| entry.key == *key).map(|entry| &mut entry.value),
        _ => None,
    })
}

pub fn items_mut<'a>(node: &'a mut Node, keys: &[&str]) -> &'a mut [Node] {
    match at_mut(node, keys).map(|list| &mut list.content) {
        Some(Content::List(items)) => items,
        _ => &mut [],
    }
}

/// Takes entries out of the map under `keys`.
pub fn remove(node: &mut Node, keys: &[&str], unwanted: impl Fn(&Entry) -> bool) {
    if let Some(Content::Map(entries)) = at_mut(node, keys).map(|map| &mut map.content) {
        entries.retain(|entry| !unwanted(entry));
    }
}

/// Visits every value, inner ones first, with the keys that lead to it. A list adds no key.
pub fn walk(node: &mut Node, visit: &mut impl FnMut(&[&str], &mut Node)) {
    fn descend<'a>(node: &'a mut Node, keys: &[&'a str], visit: &mut impl FnMut(&[&str], &mut Node)) {
        match &mut node.content {
            Content::Scalar(_) => {}
            Content::List(items) => items.iter_mut().for_each(|item| descend(item, keys, visit)),
            Content::Map(entries) => {
                for Entry { key, value, .. } in entries {
                    descend(value, &[keys, &[key]].concat(), visit);
                }
            }
        }
        visit(keys, node);
    }
    descend(node, &[], visit);
}

pub fn set(node: &mut Node, text: impl Into<Value>) {
    node.content = Content::Scalar(text.into());
}

/// Text as a YAML value on one line, quoted unless it is a plain word.
pub fn scalar(text: &str) -> String {
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c));
    let written = crate::yaml::write(&text).ok().filter(|_| is_word);
    written.map_or_else(|| Value::from(text).to_string(), |written| written.trim_end().into())
}

/// A template that gives this text.
pub fn literal(text: &str) -> String {
    if !text.contains("{{") && !text.contains("{%") {
        return text.into();
    }
    // A block tag swallows the line end after it and the indentation before it.
    if !text.starts_with(char::is_whitespace) && !text.ends_with([' ', '\t', '{']) && !text.contains("endraw") {
        return format!("{{% raw %}}{text}{{% endraw %}}");
    }
    text.replace('{', "{{ '{' }}")
}

/// A template that gives this key; a written one that starts with `$` is a directive.
pub fn literal_key(key: &str) -> String {
    key.strip_prefix('$')
        .map_or_else(|| literal(key), |rest| format!("{{{{ '$' }}}}{}", rest.replace('{', "{{ '{' }}")))
}
