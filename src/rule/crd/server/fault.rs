//! A place in a schema, and something that is wrong there.

use std::fmt;

use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Step {
    Field(String),
    Items,
    Values,
    /// A keyword such as `anyOf`.
    Key(String),
    Index(usize),
}

/// The way from the schema of a whole parent.
#[derive(Debug, Clone, Default)]
pub(super) struct Trail(pub Vec<Step>);

impl Trail {
    pub fn then(&self, step: Step) -> Trail {
        Trail([&self.0[..], &[step]].concat())
    }

    pub fn key(&self, key: &str) -> Trail {
        self.then(Step::Key(key.into()))
    }

    pub fn field(&self, name: &str) -> Trail {
        self.then(Step::Field(name.into()))
    }

    pub fn fault(&self, message: impl Into<String>, help: impl Into<String>) -> Fault {
        Fault { trail: self.clone(), words: Vec::new(), message: message.into(), help: help.into(), is_refused: true }
    }

    /// The schemas of the fields, items and values of the schema that it leads to.
    pub fn inside<'a>(&self, schema: &'a Value) -> impl Iterator<Item = (Trail, &'a Value)> {
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (self.field(name), it));
        let elements = [("items", Step::Items), ("additionalProperties", Step::Values)];
        let elements = elements.into_iter().filter(|(key, _)| schema[key].is_object());
        fields.chain(elements.map(|(key, step)| (self.then(step), &schema[key])))
    }

    /// Those under its `allOf`, `anyOf`, `oneOf` and `not`.
    pub fn branches<'a>(&self, schema: &'a Value) -> Vec<(Trail, &'a Value)> {
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| {
            let branches = schema[key].as_array().into_iter().flatten().enumerate();
            branches.map(move |(index, branch)| (self.key(key).then(Step::Index(index)), branch))
        });
        listed.chain(schema.get("not").filter(|it| it.is_object()).map(|not| (self.key("not"), not))).collect()
    }
}

/// The value that it leads to, such as `spec.ports[*].name`.
impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, step)| match step {
            Step::Field(name) => write!(f, "{}{name}", if index == 0 { "" } else { "." }),
            Step::Items | Step::Values => f.write_str("[*]"),
            Step::Key(_) | Step::Index(_) => Ok(()),
        })
    }
}

pub(super) struct Fault {
    pub trail: Trail,
    /// What to point at there: each text is looked for inside the one before.
    pub words: Vec<String>,
    pub message: String,
    pub help: String,
    /// Otherwise the server only ignores something.
    pub is_refused: bool,
}

/// Whether a keyword says anything. Go reads null, false and what is empty as absent.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    }
}
