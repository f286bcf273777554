//! Building the parts of a rule, with their keys in the order in which they are to be read.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::yaml::{self, Content, Entry, Node, Place};

fn node(content: Content) -> Node {
    Node { place: Place::file(Path::new("")), content }
}

pub fn scalar(value: impl Into<Value>) -> Node {
    node(Content::Scalar(value.into()))
}

pub fn list(items: impl IntoIterator<Item = Node>) -> Node {
    node(Content::List(items.into_iter().collect()))
}

pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Node)>) -> Node {
    let entry = |(key, value): (K, Node)| Entry { key: key.into(), place: value.place.clone(), value };
    node(Content::Map(entries.into_iter().map(entry).collect()))
}

/// The lines of `key: value`, indented.
pub fn lines(key: &str, value: Node, spaces: usize) -> Result<String> {
    let written = yaml::write(&map([(key, value)]))?;
    let indented = |line: &str| format!("{:1$}{line}", "", if line == "\n" { 0 } else { spaces });
    Ok(written.split_inclusive('\n').map(indented).collect())
}
