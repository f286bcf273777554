//! Making sure, before anything is written, that the rule loads and that its example gives the manifests again.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::child::Child;
use crate::author::scaffold::Draft;
use crate::object::json;
use crate::plan::{Fixtures, Operator, Preview};
use crate::rule::RuleSet;
use crate::yaml::{self, Content, Diagnostic, MAX_FILE_BYTES, Node, Place, Source};

const NOTHING_WRITTEN: &str = "nothing was written";

/// An error points into the input, which is what its reader can change.
pub(super) fn verify(draft: &Draft, catalog: &Catalog, children: &[Child]) -> Result<()> {
    if draft.rule.len() > MAX_FILE_BYTES {
        let size = |it: &&super::manifest::Manifest| it.node.to_json().to_string().len();
        let largest = catalog.objects.iter().max_by_key(size).map(|it| it.title()).unwrap_or_default();
        bail!(
            "the rule would have {} KiB, and the limit is {}, so {NOTHING_WRITTEN}; \
             split the input, or leave out large objects such as {largest}",
            draft.rule.len() >> 10,
            MAX_FILE_BYTES >> 10
        );
    }
    let set = RuleSet::from_text("the new rule", &draft.rule);
    let (Some(rule), None) = (set.rules.first(), set.errors().next()) else { return Err(load_error(&set, children)) };
    let home = Some(catalog.home()).filter(|it| !it.is_empty()).unwrap_or("default");
    let (operator, fixtures) = (Operator::new(rule.clone(), |_| None)?, Fixtures::new(&set.rules, home, Vec::new()));
    let example = yaml::read(&Source::new("the new example", &draft.example))?;
    let mut parent = example.first().map(Node::to_json).unwrap_or_default();
    let (mut rendered, mut problems) = (Vec::new(), Vec::new());
    for metadata in [json!({}), json!({"deletionTimestamp": "1970-01-01T00:00:00Z"})] {
        json::merge(&mut parent, json!({"metadata": metadata}));
        match fixtures.plan(&operator, &parent, Preview::AllChildren) {
            Ok(outcome) => {
                problems.extend(outcome.problems.into_iter().filter(|it| it.reason.is_stalled()).map(|it| it.message));
                rendered.extend(outcome.rendered);
            }
            Err(faults) => problems.extend(faults),
        }
    }
    if let Some(problem) = problems.first() {
        bail!("the example parent could not have these children, so {NOTHING_WRITTEN}: {problem}");
    }
    for (object, child) in catalog.objects.iter().zip(children) {
        let mut manifest =
            rendered.iter().find(|it| it.id == child.id).map(|it| it.manifest.clone()).unwrap_or_default();
        // Only a Secret without values is a child, and the engine writes its keys as `data`.
        if let Some(keys) = object.node.get("stringData").filter(|_| object.is("Secret")) {
            json::merge(&mut manifest, json!({"stringData": keys.to_json()}));
        }
        if let Some(place) = difference(&object.node, &manifest) {
            let message =
                format!("the rule would not give this part of {} again, so {NOTHING_WRITTEN}", object.title());
            return Err(Diagnostic::error(place, message)
                .help("take it out of the input, and add it to the rule")
                .into());
        }
    }
    Ok(())
}

fn load_error(set: &RuleSet, children: &[Child]) -> anyhow::Error {
    let documents = set.errors().next().and_then(|error| yaml::read(&error.place.source).ok()).unwrap_or_default();
    let in_input = |error: &Diagnostic| {
        let found = children.iter().find_map(|child| {
            let section: &[&str] = if child.is_finalizing { &["finalize", "children"] } else { &["children"] };
            origin(&error.place, documents.first()?.at(section)?.at(&[&child.id, "template"])?, &child.template)
        });
        Diagnostic { place: found.unwrap_or(&error.place).clone(), ..error.clone() }
    };
    match Vec::from_iter(set.errors().map(in_input)).as_slice() {
        [one] => Diagnostic { message: format!("{}, so {NOTHING_WRITTEN}", one.message), ..one.clone() }.into(),
        all => {
            let lines = String::from_iter(all.iter().map(|error| format!("\n  {error}")));
            anyhow::anyhow!("the manifests have mistakes of their own, so {NOTHING_WRITTEN}:{lines}")
        }
    }
}

/// Where the part of `written` that is at this place came from. `template` has its shape, and the input's places.
fn origin<'a>(place: &Place, written: &Node, template: &'a Node) -> Option<&'a Place> {
    let holds = |outer: &Place| outer.range().contains(&place.range().start);
    let inner = match (&written.content, &template.content) {
        (Content::List(written), Content::List(items)) => {
            written.iter().zip(items).find_map(|(written, item)| origin(place, written, item))
        }
        (Content::Map(written), Content::Map(entries)) => written.iter().zip(entries).find_map(|(written, entry)| {
            if holds(&written.place) { Some(&entry.place) } else { origin(place, &written.value, &entry.value) }
        }),
        _ => None,
    };
    inner.or(holds(&written.place).then_some(&template.place))
}

/// The first part of the manifest that the rendering lacks or has otherwise. The engine's marks are additions.
fn difference<'a>(given: &'a Node, rendered: &Value) -> Option<&'a Place> {
    match (&given.content, rendered) {
        (Content::Map(entries), Value::Object(_)) => entries
            .iter()
            .filter(|entry| {
                entry.key != crate::object::stamp::MANAGED_BY_LABEL || rendered[&entry.key] != crate::object::MANAGER
            })
            .find_map(|entry| difference(&entry.value, &rendered[&entry.key])),
        (Content::List(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter().zip(others).find_map(|(item, other)| difference(item, other))
        }
        (Content::Scalar(value), _) if json::same(value, rendered) => None,
        // Where Kubernetes wants a string, a number or a boolean becomes one.
        (Content::Scalar(value @ (Value::Number(_) | Value::Bool(_))), Value::String(text))
            if text.parse().is_ok_and(|parsed: Value| json::same(value, &parsed)) =>
        {
            None
        }
        _ => Some(&given.place),
    }
}
