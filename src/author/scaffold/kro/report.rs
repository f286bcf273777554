//! A definition's status as a rule's `status` and `conditions`.

use anyhow::Result;

use super::cel::{self, Absence, Unconvertible};
use super::definition::Expression;
use super::strings::Converter;
use super::tree;
use crate::author::scaffold::edit::literal_key;
use crate::rule::{ENGINE_CONDITIONS, RECORD_FIELD, RuleSet};
use crate::yaml::{Entry, Node, Place};

const SECTIONS: [&str; 2] = ["status", "conditions"];

pub struct Report<'a>(Vec<Part<'a>>);

/// One field or condition.
struct Part<'a> {
    section: &'static str,
    place: &'a Place,
    /// As the definition has it.
    source: String,
    lines: String,
}

impl<'a> Report<'a> {
    pub fn convert(status: &'a [Entry], converter: &mut Converter) -> Result<Report<'a>> {
        converter.cel.absence = Absence::Tested;
        let mut parts = Vec::new();
        for Entry { key, place, value } in status {
            let source = format!("{key}: {}", value.to_json());
            let lines = match (key.as_str(), value.list()) {
                ("conditions", Ok(items)) => {
                    for item in items {
                        let (source, lines) = (item.string()?.into(), condition(item, converter)?);
                        parts.push(Part { section: "conditions", place: &item.place, source, lines });
                    }
                    continue;
                }
                ("conditions" | "observedGeneration" | RECORD_FIELD, _) => {
                    let why = "the engine writes this field; give it another name";
                    format!("  {}", converter.comment(place, &source, why))
                }
                _ => tree::lines(&literal_key(key), converter.tree(value), 2)?,
            };
            parts.push(Part { section: "status", place, source, lines });
        }
        Ok(Report(parts))
    }

    /// Makes a comment of each part that this rule may not have, such as one that shows a Secret's data.
    pub fn leave_refused(&mut self, rule: &str, converter: &mut Converter) {
        let error = |more: &str| {
            let found = RuleSet::from_text("rule.yaml", &format!("{rule}{more}")).diagnostics;
            found.iter().find(|it| it.is_error()).map(|it| it.message.clone())
        };
        if error(&self.lines()).is_none() || error("").is_some() {
            return;
        }
        for Part { section, place, source, lines } in &mut self.0 {
            if let Some(why) = error(&format!("\n{section}:\n{lines}")) {
                *lines = format!("  {}", converter.comment(place, source, &why));
            }
        }
    }

    pub fn lines(&self) -> String {
        let of = |section| String::from_iter(self.0.iter().filter(|it| it.section == section).map(|it| &*it.lines));
        let sections = SECTIONS.into_iter().map(|key| (key, of(key))).filter(|(_, lines)| !lines.is_empty());
        sections.map(|(key, lines)| format!("\n{key}:\n{lines}")).collect()
    }
}

fn condition(item: &Node, converter: &mut Converter) -> Result<String> {
    let Expression { source, place } = Expression::read(item)?;
    let converted = cel::parse(source).and_then(|expression| {
        let why = "a condition is converted only as `runtime.newCondition`, with its type written out";
        let (name, fields) = cel::condition_fields(&expression).ok_or_else(|| Unconvertible(why.into()))?;
        if ENGINE_CONDITIONS.contains(&name) {
            return Err(Unconvertible(format!("the engine writes {name}; give it another type")));
        }
        let mut entries = Vec::new();
        for (key, value) in fields {
            entries.push(match key {
                "status" => ("when", tree::scalar(converter.cel.truth(value)?.code)),
                _ => (key, converter.cel.tree(value)?),
            });
        }
        entries.retain(|(_, value)| value.as_str() != Some(""));
        Ok((name.to_owned(), tree::map(entries)))
    });
    match converted {
        Ok((name, condition)) => tree::lines(&name, condition, 2),
        Err(Unconvertible(why)) => Ok(format!("  {}", converter.comment(place, source, &why))),
    }
}
