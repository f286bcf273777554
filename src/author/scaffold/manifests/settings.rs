//! Moving what people most often change, images and numbers of pods, from the children to the parent's spec.

use serde_json::Value;

use super::child::Child;
use crate::author::scaffold::edit::{self, text};
use crate::author::scaffold::identifier::{camel_case, unique};
use crate::kinds;
use crate::yaml::{Content, Node};

/// One field of the spec.
pub struct Setting {
    pub name: String,
    pub default: Value,
    /// A JSONPath to where it ends up.
    pub path: String,
}

impl Setting {
    /// In SimpleSchema notation.
    pub fn schema(&self) -> String {
        match &self.default {
            Value::String(_) => format!("string | default={}", self.default),
            count => format!("integer | default={count} minimum=0"),
        }
    }
}

pub(super) fn lift(children: &mut [Child]) -> Vec<Setting> {
    let mut slots: Vec<(String, String, &mut Node)> = Vec::new();
    let known = children.iter_mut().filter(|child| kinds::builtin(&child.kind).is_some() && !child.is_finalizing);
    for Child { id, template, is_autoscaled, .. } in known {
        let mut own = Vec::new();
        collect(id, &format!("children.{id}"), "", template, &mut own);
        slots.extend(own.into_iter().filter(|(_, _, node)| node.as_str().is_some() || !*is_autoscaled));
    }
    let mut images: Vec<Value> = slots.iter().map(|slot| slot.2.to_json()).filter(Value::is_string).collect();
    let counts = slots.len() - images.len();
    images.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    images.dedup();
    let mut settings: Vec<Setting> = Vec::new();
    for (owner, path, node) in slots {
        let default = node.to_json();
        let same_image = settings.iter().find(|it| default.is_string() && it.default == default);
        let name = match same_image {
            Some(setting) => setting.name.clone(),
            None => {
                let (word, all) = if default.is_string() { ("image", images.len()) } else { ("replicas", counts) };
                let name = if all == 1 { word.into() } else { camel_case(&format!("{owner}-{word}")) };
                let name = unique(&name, |name| settings.iter().any(|it| it.name == name));
                settings.push(Setting { name: name.clone(), default, path });
                name
            }
        };
        edit::set(node, format!("{{{{ spec.{name} }}}}"));
    }
    settings
}

/// Finds each `spec.replicas` and each container's image, with the name of what has it and its path.
fn collect<'a>(
    owner: &str,
    path: &str,
    key: &str,
    node: &'a mut Node,
    slots: &mut Vec<(String, String, &'a mut Node)>,
) {
    let is_container = key == "containers" || key == "initContainers";
    let owner = if is_container { text(node, &["name"]) } else { owner }.to_owned();
    match &mut node.content {
        Content::Scalar(_) => {}
        Content::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                collect(&owner, &format!("{path}[{index}]"), key, item, slots);
            }
        }
        Content::Map(entries) => {
            for entry in entries {
                let path = format!("{path}.{}", entry.key);
                let is_image = entry.value.as_str().is_some_and(is_image_name);
                match (key, entry.key.as_str()) {
                    ("spec", "replicas") if entry.value.to_json().is_u64() => {
                        slots.push((owner.clone(), path, &mut entry.value));
                    }
                    (_, "image") if is_container && is_image => slots.push((owner.clone(), path, &mut entry.value)),
                    _ => collect(&owner, &path, &entry.key, &mut entry.value, slots),
                }
            }
        }
    }
}

/// A placeholder such as `${IMAGE}` is none.
fn is_image_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c))
}
