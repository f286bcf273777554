//! A YAML value that knows where it was written.

use serde_json::Value;

use super::{Diagnostic, Place};

#[derive(Debug, Clone)]
pub struct Node {
    pub place: Place,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    List(Vec<Node>),
    /// In written order.
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    /// Where the key is.
    pub place: Place,
    pub value: Node,
}

/// Maps keep their written order.
impl serde::Serialize for Node {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Scalar(value) => value.serialize(serializer),
            Content::List(items) => serializer.collect_seq(items),
            Content::Map(entries) => serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.value))),
        }
    }
}

impl Node {
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }

    /// With each number as the text that spells it, since `1.10` is another label than `1.1`.
    pub fn with_numbers_as_written(&self) -> Node {
        let entry = |entry: &Entry| Entry { value: entry.value.with_numbers_as_written(), ..entry.clone() };
        let content = match &self.content {
            Content::Scalar(Value::Number(_)) => Content::Scalar(self.place.text().into()),
            Content::Scalar(other) => Content::Scalar(other.clone()),
            Content::List(items) => Content::List(items.iter().map(Node::with_numbers_as_written).collect()),
            Content::Map(entries) => Content::Map(entries.iter().map(entry).collect()),
        };
        Node { place: self.place.clone(), content }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        match &self.content {
            Content::Map(entries) => entries.iter().find(|entry| entry.key == key),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The value under these keys, one inside the other.
    pub fn at(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn string(&self) -> Result<&str, Diagnostic> {
        self.as_str()
            .ok_or_else(|| self.expected("a string", "write text here, in quotes if it looks like something else"))
    }

    /// A string, or a number or boolean as it was written.
    pub fn text(&self) -> Result<&str, Diagnostic> {
        match &self.content {
            Content::Scalar(Value::Number(_) | Value::Bool(_)) => Ok(self.place.text()),
            _ => self.string(),
        }
    }

    pub fn boolean(&self) -> Result<bool, Diagnostic> {
        match self.content {
            Content::Scalar(Value::Bool(value)) => Ok(value),
            _ => Err(self.expected("true or false", "write `true` or `false`, without quotes")),
        }
    }

    /// A whole number from 1 to `most`.
    pub fn count(&self, most: usize) -> Result<usize, Diagnostic> {
        let number = self.to_json().as_u64().and_then(|number| usize::try_from(number).ok());
        number.filter(|number| (1..=most).contains(number)).ok_or_else(|| {
            Diagnostic::error(&self.place, format!("expected a whole number from 1 to {most}"))
                .help("write digits in that range, without quotes")
        })
    }

    /// The items of a list. A key with nothing after it counts as an empty one.
    pub fn list(&self) -> Result<&[Node], Diagnostic> {
        match &self.content {
            Content::List(items) => Ok(items),
            Content::Scalar(Value::Null) => Ok(&[]),
            _ => Err(self.expected("a list", "write `[a, b]`, or one `- item` a line")),
        }
    }

    /// The entries of a map. A key with nothing after it counts as an empty one.
    pub fn map(&self) -> Result<&[Entry], Diagnostic> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Scalar(Value::Null) => Ok(&[]),
            _ => Err(self.expected("a map", "write one `key: value` a line")),
        }
    }

    fn expected(&self, wanted: &str, help: &str) -> Diagnostic {
        let found = match &self.content {
            Content::Scalar(Value::Null) => "nothing",
            Content::Scalar(Value::Bool(_)) => "a boolean",
            Content::Scalar(Value::Number(_)) => "a number",
            Content::Scalar(_) => "a string",
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
        };
        Diagnostic::error(&self.place, format!("expected {wanted}, found {found}")).help(help)
    }
}
