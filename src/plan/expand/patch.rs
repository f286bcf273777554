//! From a patch's template to the fields that are wanted.

use std::sync::Arc;

use serde_json::Value;

use super::place::Placement;
use super::secret::encode_string_data;
use super::template::{drop_originals_bookkeeping, retention};
use crate::object::stamp::{DELETE_ANNOTATION, STAMP_ANNOTATION};
use crate::object::{Name, Resource};
use crate::plan::ownership::Identity;
use crate::plan::patch::DesiredPatch;
use crate::plan::record::ANNOTATION_PREFIX;
use crate::rule::{Patch, Step};
use crate::template::{Budget, Context, RenderError};

pub struct PatchTemplate<'a> {
    pub step: &'a Step,
    pub patch: &'a Patch,
    pub resource: Arc<Resource>,
    pub parent: &'a Identity<'a>,
}

impl PatchTemplate<'_> {
    fn placement(&self) -> Placement<'_> {
        Placement { parent: self.parent, resource: &self.resource, cross_namespace: self.patch.lookup.cross_namespace }
    }

    /// `context` is that of one item of its `for`.
    pub fn render(&self, context: &Context, budget: &mut Budget) -> Result<DesiredPatch, RenderError> {
        let PatchTemplate { patch, resource, parent, .. } = self;
        let refuse = |message: String| RenderError::new(patch.template.place(), message);
        let mut manifest = patch.template.render(context, budget)?.unwrap_or_default();
        patch.shape.coerce(&mut manifest);
        drop_originals_bookkeeping(&mut manifest, patch.template.get("metadata"));
        if resource.kind.is_secret() {
            encode_string_data(&mut manifest).map_err(refuse)?;
        }
        // A child's name must not be left to chance, but someone else's object must not be either.
        if patch.name().is_some() && manifest["metadata"]["name"].is_null() {
            return Err(refuse("its `metadata.name` is none; guard it with `if`, or add `| wait`".into()));
        }
        let name = self.placement().set_name(&mut manifest).map_err(refuse)?;
        if let Some(field) = reserved_field(&manifest, parent.is(&resource.kind, &name)) {
            return Err(refuse(format!("a patch cannot set {field}")));
        }
        Ok(DesiredPatch {
            id: self.step.record_id(),
            resource: resource.clone(),
            force: patch.force,
            retain: retention(patch.delete.as_ref(), context, budget)?.unwrap_or(false),
            name,
            manifest,
        })
    }

    /// The target's name, if that can be rendered without the rest.
    pub fn name(&self, context: &Context, budget: &mut Budget) -> Option<Name> {
        self.placement().name(&self.patch.template, context, budget)
    }
}

/// A field by which the target could come to be deleted, or never be.
fn reserved_field(manifest: &Value, is_of_parent: bool) -> Option<String> {
    let metadata = &manifest["metadata"];
    let is_engines = |key: &&String| {
        [STAMP_ANNOTATION, DELETE_ANNOTATION].contains(&key.as_str()) || key.starts_with(ANNOTATION_PREFIX)
    };
    match metadata["annotations"].as_object().and_then(|annotations| annotations.keys().find(is_engines)) {
        Some(key) => Some(format!("the annotation {key}, which is the engine's")),
        None if !manifest["status"].is_null() => Some("`status`".into()),
        None if !metadata["ownerReferences"].is_null() => Some("`metadata.ownerReferences`".into()),
        None if is_of_parent && !metadata["finalizers"].is_null() => {
            Some("the parent's finalizers; `finalize` holds a parent".into())
        }
        None => None,
    }
}
