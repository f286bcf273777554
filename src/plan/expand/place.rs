//! Where a child, a patch's target or a looked-up object may be, and what it may be called.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::kinds::Kind;
use crate::object::json::map_at;
use crate::object::{Failure, FailureKind, Name, Resource, check_object_name, is_dns_label};
use crate::plan::World;
use crate::plan::ownership::Identity;
use crate::template::{Budget, Context, Tree};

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

/// What decides where the object of a template is.
pub(super) struct Placement<'a> {
    pub parent: &'a Identity<'a>,
    pub resource: &'a Resource,
    pub cross_namespace: bool,
}

impl Placement<'_> {
    /// Checks the name and namespace that the manifest has, and fills in those that it lacks.
    pub fn set_name(&self, manifest: &mut Value) -> Result<Name, String> {
        let Placement { parent, resource, cross_namespace } = *self;
        let metadata = map_at(manifest, "metadata")?;
        metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        let text = |key: &str| match metadata.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => value.as_str().map(Some).ok_or_else(|| format!("`metadata.{key}` must be text")),
        };
        let namespace = locate(parent, resource, text("namespace")?, cross_namespace)?;
        let name = Name::new(&namespace, text("name")?.unwrap_or(parent.name.name()));
        check_name(resource, &name)?;
        metadata.insert("name".into(), name.name().into());
        match namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".into(), namespace.into()),
        };
        Ok(name)
    }

    /// The object's name, if that can be rendered without the rest of it.
    pub fn name(&self, template: &Tree, context: &Context, budget: &mut Budget) -> Option<Name> {
        let metadata = template.get("metadata");
        if !template.has_fixed_keys() || !metadata.is_none_or(Tree::has_fixed_keys) {
            return None;
        }
        let mut manifest = json!({"metadata": {}});
        for key in ["name", "namespace"] {
            if let Some(tree) = metadata.and_then(|metadata| metadata.get(key)) {
                manifest["metadata"][key] = tree.render_text(context, budget).ok()?.into();
            }
        }
        self.set_name(&mut manifest).ok()
    }
}

/// The namespace of a child or lookup; empty if it is cluster-scoped, or if none is named or implied.
pub fn locate(
    parent: &Identity,
    resource: &Resource,
    written: Option<&str>,
    cross_namespace: bool,
) -> Result<String, String> {
    if parent.rule.declared_scope(&resource.kind).is_some_and(|namespaced| namespaced != resource.namespaced) {
        let truth = if resource.namespaced { "Namespaced" } else { "Cluster" };
        return Err(format!("the rule's `scope` for {} is wrong: the cluster's is {truth}", resource.kind.name));
    }
    let home = if parent.resource.kind.is("", "Namespace") { parent.name.name() } else { parent.name.namespace() };
    let namespace = if resource.namespaced { written.filter(|name| !name.is_empty()).unwrap_or(home) } else { "" };
    if !namespace.is_empty() && !is_dns_label(namespace) {
        return Err(format!("`{namespace}` cannot be a namespace's name"));
    }
    if parent.resource.namespaced && namespace != home && !cross_namespace {
        let place = if resource.namespaced { format!("in the namespace {namespace}") } else { "cluster-scoped".into() };
        return Err(format!(
            "it is {place}, outside its parent's namespace, and the rule does not say `crossNamespace: true`"
        ));
    }
    Ok(namespace.into())
}

/// The resource of an object that the record names. None if there can be no such object: whoever can edit the parent
/// may be able to edit its record, so that must not lead the engine to odd places.
pub async fn recorded_resource(
    world: &mut impl World,
    kind: &Kind,
    name: &Name,
) -> Result<Option<Arc<Resource>>, Failure> {
    let resource = match world.resource(kind).await {
        Err(failure) if failure.kind == FailureKind::KindMissing => return Ok(None),
        resource => resource?,
    };
    let is_possible = check_name(&resource, name).is_ok() && resource.namespaced != name.namespace().is_empty();
    Ok(is_possible.then_some(resource))
}

/// Says why an object of this kind cannot have this name, if it cannot.
pub(super) fn check_name(resource: &Resource, name: &Name) -> Result<(), String> {
    let (kind, text) = (&resource.kind, name.name());
    if resource.namespaced && name.namespace().is_empty() {
        return Err(format!("a {} needs a namespace, and its parent has none to give", kind.name));
    }
    check_object_name(kind, text)
}
