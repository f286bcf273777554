//! From a child's template to the manifest that is applied: name, namespace, Secret data, and the stamp.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::pass::{Pass, Stop};
use super::record::Key;
use super::{Input, World};
use crate::kinds;
use crate::object::digest::Digest;
use crate::object::stamp::{self, Stamp};
use crate::object::{FieldPath, MANAGER, Name, Object, Resource, is_dns_label, is_dns_subdomain, label_value};
use crate::rule::{Child, Step};
use crate::template::{Context, Data, RenderError};

/// What only the server sets; a template that copies a live object would carry these along.
const SERVER_FIELDS: [&str; 7] = [
    "resourceVersion",
    "uid",
    "managedFields",
    "creationTimestamp",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// One child as it should be.
pub(super) struct Wanted<'a> {
    pub step: &'a Step,
    pub child: &'a Child,
    pub resource: Arc<Resource>,
    pub name: Name,
    pub key: Key,
    pub manifest: Value,
    /// A hash of what the template gave, without the ignored fields.
    pub content: u64,
    /// A hash of what the engine added to it.
    pub marks: u64,
    pub ignored: Vec<FieldPath>,
    pub retained: bool,
    /// Whether it carries an owner reference.
    pub owned: bool,
}

/// The namespace of a child or lookup; empty if it is cluster-scoped, or if none is named or implied.
pub(super) fn locate(
    input: &Input,
    resource: &Resource,
    written: Option<&str>,
    cross_namespace: bool,
) -> Result<String, String> {
    let parent = &input.parent.name;
    let home = if input.resource.kind.is("", "Namespace") { parent.name() } else { parent.namespace() };
    let namespace = if resource.namespaced { written.filter(|name| !name.is_empty()).unwrap_or(home) } else { "" };
    if !namespace.is_empty() && !is_dns_label(namespace) {
        return Err(format!("`{namespace}` cannot be a namespace's name"));
    }
    if input.resource.namespaced && namespace != home && !cross_namespace {
        let place = if resource.namespaced { format!("in the namespace {namespace}") } else { "cluster-scoped".into() };
        return Err(format!(
            "it is {place}, outside its parent's namespace, and the rule does not say `crossNamespace: true`"
        ));
    }
    Ok(namespace.into())
}

pub(super) fn check_name(resource: &Resource, name: &Name) -> Result<(), String> {
    let (kind, text) = (&resource.kind, name.name());
    if resource.namespaced && name.namespace().is_empty() {
        return Err(format!("a {} needs a namespace, and its parent has none to give", kind.name));
    }
    let (valid, most) = match (kind.group(), kind.name.as_str()) {
        ("", "Service" | "Namespace") | ("apps", "StatefulSet") => (is_dns_label(text), 63),
        ("batch", "Job") => (is_dns_subdomain(text), 63),
        ("batch", "CronJob") => (is_dns_subdomain(text), 52),
        ("" | "apps" | "autoscaling" | "networking.k8s.io", _) if kinds::builtin(kind).is_some() => {
            (is_dns_subdomain(text), 253)
        }
        _ => (!matches!(text, "" | "." | "..") && !text.contains(['/', '%', '\0']), 253),
    };
    if valid && text.len() <= most {
        return Ok(());
    }
    let fault = if text.len() > most {
        format!("it has {} characters, and may have {most}", text.len())
    } else {
        "its characters are not allowed".into()
    };
    Err(format!(
        "`{text}` cannot be the name of a {}: {fault}; `| dns_name({})` makes one that can",
        kind.name,
        most.min(63)
    ))
}

impl<'a, W: World> Pass<'a, W> {
    /// Renders one child. `generated` has its generated keys, in base64.
    pub fn want(
        &mut self,
        step: &'a Step,
        child: &'a Child,
        resource: &Arc<Resource>,
        context: &Context,
        generated: &BTreeMap<&str, String>,
    ) -> Result<Wanted<'a>, RenderError> {
        let refuse = |message: String| RenderError::new(child.template.place(), message);
        let plain =
            |encoded: &String| String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into();
        let values = generated.iter().map(|(key, encoded)| (*key, Data::json(&plain(encoded))));
        let context =
            &if generated.is_empty() { context.clone() } else { context.with("generated", Data::map(values)) };
        let mut manifest = child.template.render(context, &mut self.budget)?.unwrap_or_default();
        child.shape.coerce(&mut manifest);
        if resource.kind.is_secret() {
            fill_secret(&mut manifest, generated).map_err(refuse)?;
        }

        let metadata = map_at(&mut manifest, "metadata").map_err(refuse)?;
        metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        let text = |key: &str| match metadata.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => value.as_str().map(Some).ok_or_else(|| refuse(format!("`metadata.{key}` must be text"))),
        };
        let namespace = locate(self.input, resource, text("namespace")?, child.cross_namespace).map_err(refuse)?;
        let name = Name::new(&namespace, text("name")?.unwrap_or(self.parent.name().name()));
        check_name(resource, &name).map_err(refuse)?;
        if resource.kind.same_as(&self.input.resource.kind) && name == *self.parent.name() {
            return Err(refuse("it would be its own parent; give it another name".into()));
        }
        metadata.insert("name".into(), name.name().into());
        match namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".into(), namespace.into()),
        };

        let (paths, ignored) = self.ignored(child, context)?;
        let content = if ignored.is_empty() {
            Digest::of_json(&manifest)
        } else {
            let mut rest = manifest.clone();
            ignored.iter().for_each(|path| path.remove(&mut rest));
            Digest::of_json(&rest)
        };
        let retained = self.is_retained(child, context)?;
        let owned = !retained && self.can_own(&name);
        let key = Key::new(&resource.kind, &name);
        let mut wanted = Wanted {
            step,
            child,
            resource: resource.clone(),
            name,
            key,
            manifest,
            content,
            marks: 0,
            ignored,
            retained,
            owned,
        };
        self.stamp(&mut wanted, paths).map_err(refuse)?;
        Ok(wanted)
    }

    /// Kubernetes allows an owner reference only within a namespace, or to a cluster-scoped owner.
    pub fn can_own(&self, child: &Name) -> bool {
        !self.input.resource.namespaced || child.namespace() == self.parent.name().namespace()
    }

    fn ignored(&mut self, child: &Child, context: &Context) -> Result<(Vec<Value>, Vec<FieldPath>), RenderError> {
        let Some(tree) = &child.ignore else { return Ok(Default::default()) };
        let mut written = match tree.render(context, &mut self.budget)? {
            Some(Value::Array(paths)) => paths,
            one => one.into_iter().collect(),
        };
        written.retain(|path| path != "");
        let parsed =
            written.iter().map(|path| path.as_str().ok_or("`ignore` takes paths, as text".to_owned())?.parse());
        let parsed =
            parsed.collect::<Result<_, String>>().map_err(|message| RenderError::new(tree.place(), message))?;
        Ok((written, parsed))
    }

    fn is_retained(&mut self, child: &Child, context: &Context) -> Result<bool, RenderError> {
        let by_default = child.is_retained_by_default();
        let Some(tree) = &child.delete else { return Ok(by_default) };
        match tree.render_text(context, &mut self.budget)?.as_deref() {
            None => Ok(by_default),
            Some(policy @ ("retain" | "cascade")) => Ok(policy == "retain"),
            Some(other) => {
                Err(RenderError::new(tree.place(), format!("`delete` must be cascade or retain, not `{other}`")))
            }
        }
    }

    fn stamp(&self, wanted: &mut Wanted, ignored: Vec<Value>) -> Result<(), String> {
        let (parent, parent_kind) = (self.parent.name(), &self.input.resource.kind);
        let stamp = Stamp {
            rule: &self.rule.name,
            child: &wanted.step.id,
            parent_group: parent_kind.group(),
            parent_kind: &parent_kind.name,
            parent_namespace: parent.namespace(),
            parent_name: parent.name(),
            seal: Stamp::seal(&wanted.resource.kind, &wanted.name),
        };
        let labels = [
            (stamp::MANAGED_BY_LABEL, Some(MANAGER.into())),
            (stamp::RULE_LABEL, Some(self.rule.name.clone())),
            (stamp::CHILD_LABEL, Some(wanted.step.id.clone())),
            (stamp::PARENT_LABEL, Some(label_value(parent.name()))),
            (stamp::SHARD_LABEL, self.input.shard.map(String::from)),
        ];
        let policy =
            if wanted.retained { Some("retain") } else { wanted.resource.kind.holds_data().then_some("cascade") };
        let annotations = [
            (stamp::STAMP_ANNOTATION, Some(stamp.to_string())),
            (stamp::DELETE_ANNOTATION, policy.map(String::from)),
            (stamp::IGNORE_ANNOTATION, (!ignored.is_empty()).then(|| Value::Array(ignored).to_string())),
        ];
        let mut marks = Digest::default();
        let metadata = &mut wanted.manifest["metadata"];
        for (part, entries) in [("labels", &labels[..]), ("annotations", &annotations[..])] {
            let map = map_at(metadata, part)?;
            for (key, value) in entries {
                marks.text(value.as_deref().unwrap_or_default());
                match value {
                    Some(value) => map.insert((*key).into(), value.as_str().into()),
                    None => map.remove(*key),
                };
            }
        }
        // A parent from a file has no UID.
        if wanted.owned && !self.parent.uid().is_empty() {
            let owner = self.owner_reference();
            marks.json(&owner);
            match &mut metadata["ownerReferences"] {
                Value::Array(owners) => owners.push(owner),
                none => *none = json!([owner]),
            }
        }
        wanted.marks = marks.finish();
        Ok(())
    }

    pub fn owner_reference(&self) -> Value {
        let kind = &self.input.resource.kind;
        json!({
            "apiVersion": kind.api_version, "kind": kind.name, "name": self.parent.name().name(), "uid": self.parent.uid(),
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    /// The values of a Secret's generated keys, in base64. The Secret is their store: what it holds wins.
    pub fn generate(
        &mut self,
        child: &'a Child,
        live: Option<&Arc<Object>>,
    ) -> Result<BTreeMap<&'a str, String>, Stop> {
        let stored = live.map(|secret| secret.to_json()).unwrap_or_default();
        let mut values = BTreeMap::new();
        for (key, length) in &child.generate {
            let value = match stored["data"][key].as_str().filter(|value| !value.is_empty()) {
                Some(value) => value.to_owned(),
                None => {
                    let value = self.world.random(*length)?;
                    self.mask.add_generated(&value);
                    BASE64_STANDARD.encode(value)
                }
            };
            values.insert(key.as_str(), value);
        }
        Ok(values)
    }
}

fn map_at<'v>(value: &'v mut Value, key: &str) -> Result<&'v mut Map<String, Value>, String> {
    let slot = value.as_object_mut().ok_or("a template must give a map")?.entry(key).or_insert(Value::Null);
    if slot.is_null() {
        *slot = Map::new().into();
    }
    slot.as_object_mut().ok_or_else(|| format!("`{key}` must be a map"))
}

/// Moves `stringData` into `data`: the server tracks no ownership through `stringData`, so a key that left the
/// template would stay, and a changed value would go unseen.
pub(super) fn fill_secret(manifest: &mut Value, generated: &BTreeMap<&str, String>) -> Result<(), String> {
    let plain = std::mem::take(map_at(manifest, "stringData")?);
    manifest.as_object_mut().map(|fields| fields.remove("stringData"));
    if plain.is_empty() && generated.is_empty() {
        return Ok(());
    }
    let data = map_at(manifest, "data")?;
    for (key, value) in plain.into_iter().filter(|(_, value)| !value.is_null()) {
        let text = value.as_str().ok_or_else(|| format!("`stringData.{key}` must be text; `| to_json` makes it so"))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    data.extend(generated.iter().map(|(key, value)| ((*key).to_owned(), value.as_str().into())));
    Ok(())
}
