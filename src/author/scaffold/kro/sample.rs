//! The sample parent of a converted definition. It is planned first, so that its test says what is so.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::cel::is_within;
use super::definition::{Definition, Role, kind_of};
use super::tree;
use crate::author::scaffold::edit::scalar;
use crate::object::json::items;
use crate::plan::{Fixtures, Operator, Outcome, Preview, State};
use crate::rule::{RuleSet, crd};
use crate::yaml::{self, Node};

const TRIAL_FILE: &str = "rule.yaml";
/// Tried in turn for a string that has a pattern.
const TEXTS: &str = "sample example.com https://example.com user@example.com 1 1Gi 100m 10s 1.0.0 v1.0.0 10.0.0.0/16 \
                     10.0.0.1 us-west-2 123456789012 /sample SAMPLE nginx:1.27";

pub struct Sample<'a> {
    definition: &'a Definition<'a>,
    parent: Value,
    /// None if the rule has mistakes. The error says why the parent has no children.
    planned: Option<Result<Outcome, String>>,
}

impl<'a> Sample<'a> {
    /// The first of the given instances that the rule can serve, or else one that has every field which is waited for.
    pub fn choose(
        definition: &'a Definition<'a>,
        rule: &str,
        instances: &[Node],
        spec_schema: &Value,
        awaited: &BTreeSet<String>,
    ) -> Sample<'a> {
        let (kind, set) = (&definition.kind, RuleSet::from_text(TRIAL_FILE, rule));
        let sample = |mut metadata: Value, spec: &Value| {
            let assigned = assigned().into_iter().filter(|(key, _)| awaited.contains(&format!("metadata.{key}")));
            assigned.for_each(|(key, value)| metadata[key] = value);
            let spec = spec.as_object().cloned().unwrap_or_default();
            let parent = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec});
            Sample { definition, planned: plan(&set, &parent), parent }
        };
        let given = instances.iter().filter(|it| kind_of(it).same_as(kind)).map(Node::to_json);
        let mut given = given.map(|it| sample(authored(&it["metadata"]), &it["spec"]));
        given
            .find(|it| matches!(it.planned, Some(Ok(_))))
            .unwrap_or_else(|| sample(made_up_metadata(awaited), &made_up("spec", spec_schema, awaited)))
    }

    pub fn fault(&self) -> Option<String> {
        let cause = self.planned.as_ref()?.as_ref().err()?;
        Some(format!("the sample parent needs other values, and its test expects this error: {cause}"))
    }

    pub fn example(&self) -> Result<String> {
        let mut parent = self.parent.clone();
        assigned().iter().for_each(|(key, _)| drop(parent["metadata"].as_object_mut().map(|it| it.remove(*key))));
        Ok(yaml::write(&parent)?)
    }

    pub fn test(&self) -> Result<String> {
        let mut test = String::from("# `bylaw test` runs these cases, with no cluster.\n");
        let parent = ["metadata", "spec"].map(|key| (key, tree::scalar(self.parent[key].clone())));
        let parent = tree::lines("parent", tree::map(parent), 0)?;
        test += &match &self.planned {
            Some(Ok(outcome)) => {
                let expected = self.expected(outcome);
                format!(
                    "# What waits for another controller's status is not made yet. Give that status in `steps`.\n\
                     name: the sample gives the definition's objects\n{parent}assumeReady: true\nexpect:\n{expected}"
                )
            }
            Some(Err(cause)) => {
                let words = Value::from(&cause[..cause.floor_char_boundary(80)]);
                format!(
                    "# Once this is mended, expect `children` here.\nname: the sample fails\n{parent}expect:\n  error: {words}\n"
                )
            }
            None => format!(
                "name: the sample gets ready\n{parent}assumeReady: true\nexpect:\n  conditions: {{Ready: true}}\n"
            ),
        };
        Ok(test)
    }

    fn expected(&self, outcome: &Outcome) -> String {
        let mut children = String::new();
        for resource in self.definition.resources.iter().filter(|it| it.role == Role::Child) {
            let objects = outcome.rendered.iter().filter(|it| it.id == resource.id).map(|it| {
                let name = it.manifest["metadata"]["name"].as_str().unwrap_or_default();
                format!("{{kind: {}, metadata: {{name: {}}}}}", scalar(&resource.kind.name), scalar(name))
            });
            let between = if resource.is_list() { "\n      - " } else { " " };
            let objects = String::from_iter(objects.map(|object| format!("{between}{object}")));
            children.extend((!objects.is_empty()).then(|| format!("    {}:{objects}\n", scalar(resource.id))));
        }
        let head = if children.is_empty() { "" } else { "  children:\n" };
        format!("{head}{children}  conditions: {{Ready: {}}}\n", outcome.state == State::Ready)
    }
}

/// The metadata that the API server gives a parent. A test must say it, and an example must not.
fn assigned() -> [(&'static str, Value); 2] {
    [("uid", "00000000-0000-0000-0000-000000000000".into()), ("generation", 1.into())]
}

/// An instance's name, and those of its labels and annotations that no tool added.
fn authored(metadata: &Value) -> Value {
    let mut kept = json!({"name": metadata["name"]});
    for part in ["labels", "annotations"] {
        let is_added =
            |key: &str| ["kro.run/", "kubernetes.io/last-applied", "applyset."].iter().any(|it| key.contains(it));
        for (key, value) in metadata[part].as_object().into_iter().flatten().filter(|(key, _)| !is_added(key)) {
            kept[part][key] = value.clone();
        }
    }
    kept
}

fn made_up_metadata(awaited: &BTreeSet<String>) -> Value {
    let mut metadata = json!({"name": "sample"});
    for part in ["labels", "annotations"] {
        let whole = format!("metadata.{part}");
        let keys = Vec::from_iter(awaited.iter().filter_map(|path| path.strip_prefix(&whole)?.strip_prefix('.')));
        // The server drops an empty map.
        for key in if keys.is_empty() && awaited.contains(&whole) { vec!["sample"] } else { keys } {
            metadata[part][key] = "sample".into();
        }
    }
    metadata
}

fn plan(set: &RuleSet, parent: &Value) -> Option<Result<Outcome, String>> {
    let operator = Operator::new(set.rules.first()?.clone(), |_| None).ok()?;
    let planned = Fixtures::new(&set.rules, "default", Vec::new()).plan(&operator, parent, Preview::AllChildren);
    let message = match planned {
        Ok(outcome) => match outcome.problems.iter().find(|problem| problem.reason.is_stalled()) {
            Some(problem) => problem.message.clone(),
            None => return Some(Ok(outcome)),
        },
        Err(faults) => faults.into_iter().next().unwrap_or_default(),
    };
    // The rule's file has another name, and its lines will move.
    Some(Err(message.split(&format!(" ({TRIAL_FILE}:")).next().unwrap_or_default().into()))
}

/// A value for the field at this origin.
fn made_up(origin: &str, schema: &Value, awaited: &BTreeSet<String>) -> Value {
    if let Some(choice) = items(&schema["enum"]).first() {
        return choice.clone();
    }
    let candidates = match schema["type"].as_str() {
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten().filter_map(|(key, field)| {
                let origin = format!("{origin}.{key}");
                let is_wanted = awaited.iter().any(|path| is_within(path, &origin))
                    || items(&schema["required"]).iter().any(|it| it == key);
                let is_open = field.get("default").is_none_or(|it| *it == json!({}));
                (is_wanted && is_open).then(|| (key.clone(), made_up(&origin, field, awaited)))
            });
            return fields.collect();
        }
        Some("array") => {
            let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 100);
            let item = |number| match made_up(&format!("{origin}[]"), &schema["items"], awaited) {
                Value::String(text) if number > 1 => format!("{text}{number}").into(),
                other => other,
            };
            return (1..=count).map(item).collect();
        }
        Some("boolean") => vec![true.into()],
        Some("integer" | "number") => vec![1.into(), schema["minimum"].clone(), schema["maximum"].clone()],
        _ => {
            let key = origin.rsplit('.').next().unwrap_or_default();
            let word = match key.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_lowercase() {
                word if word == "name" => "sample".into(),
                word if word == "namespace" => "default".into(),
                word => word,
            };
            let padding = "a".repeat(schema["minLength"].as_u64().unwrap_or(1).min(1000) as usize);
            [word.as_str()].into_iter().chain(TEXTS.split(' ')).chain([padding.as_str()]).map(Value::from).collect()
        }
    };
    let valid = candidates.iter().find(|it| !it.is_null() && crd::validate(schema, it).is_empty());
    valid.or(candidates.first()).cloned().unwrap_or_default()
}
