//! Where in a rule's `crd` a part of its schema was written.

use super::fault::{Fault, Step};
use crate::yaml::{Entry, Node, Place};

/// Named types can refer to one another.
const MAX_ALIASES: usize = 32;

/// The nearest place to a fault. In a type from a library, that is the field that has the type.
pub(super) fn of(fault: &Fault, crd: &Entry) -> Place {
    let (root, steps) = match &fault.trail.0[..] {
        [Step::Field(root), steps @ ..] => (root.as_str(), steps),
        _ => return crd.place.clone(),
    };
    let listed = crd.value.get("validations").and_then(|it| it.list().ok()).unwrap_or_default();
    let is_meant = |node: &&Node| node.as_str().zip(fault.words.first()).is_some_and(|(a, b)| a.trim() == b.trim());
    let mut texts = listed.iter().flat_map(|it| [it.get("rule"), it.get("message")]).flatten();
    let place = match (texts.find(is_meant), crd.value.get("openAPI"), crd.value.entry(root)) {
        (Some(text), ..) if root == "spec" && matches!(steps.first(), Some(Step::Key(_))) => &text.place,
        (_, Some(schema), _) if root == "spec" => in_open_api(schema, steps),
        (.., Some(fields)) => in_notation(fields, steps, crd.value.get("types")),
        _ => &crd.place,
    };
    fault.words.iter().fold(place.clone(), |place, word| place.find(word))
}

fn in_open_api<'a>(mut node: &'a Node, steps: &[Step]) -> &'a Place {
    for step in steps {
        let inner = match step {
            Step::Field(name) => node.at(&["properties", name]),
            Step::Items => node.get("items"),
            Step::Values => node.get("additionalProperties"),
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.list().ok().and_then(|items| items.get(*index)),
        };
        let Some(inner) = inner else { break };
        node = inner;
    }
    &node.place
}

fn in_notation<'a>(fields: &'a Entry, steps: &[Step], types: Option<&'a Node>) -> &'a Place {
    let named = |node: &&'a Node| {
        let written = node.as_str()?.split('|').next()?;
        types?.get(written.rsplit(']').next()?.trim())
    };
    let mut entry = fields;
    let mut node = &entry.value;
    for step in steps {
        let mut aliases = std::iter::successors(Some(node), named).take(MAX_ALIASES);
        match step {
            Step::Field(name) => match aliases.find_map(|node| node.entry(name)) {
                Some(field) => (entry, node) = (field, &field.value),
                None => break,
            },
            Step::Items | Step::Values => node = aliases.nth(1).filter(|it| it.as_str().is_some()).unwrap_or(node),
            Step::Key(_) | Step::Index(_) => break,
        }
    }
    if node.as_str().is_some() { &node.place } else { &entry.place }
}
