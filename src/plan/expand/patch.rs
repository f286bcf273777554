//! From a patch's template to the fields that are wanted.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::place::Placement;
use super::secret::encode_string_data;
use super::template::{drop_originals_bookkeeping, retention};
use super::values::Values;
use crate::object::stamp::{DELETE_ANNOTATION, STAMP_ANNOTATION};
use crate::object::{Name, Resource, json};
use crate::plan::ownership::Identity;
use crate::plan::patch::DesiredPatch;
use crate::plan::problem::Detail;
use crate::plan::record::ANNOTATION_PREFIX;
use crate::rule::{Patch, Step};
use crate::template::{Budget, Context, RenderError, Tree};

const ENGINE_PREFIX: &str = "bylaw.dev/";

pub struct PatchTemplate<'a> {
    pub step: &'a Step,
    pub patch: &'a Patch,
    pub resource: Arc<Resource>,
    pub parent: &'a Identity<'a>,
    pub parent_labels: Value,
}

impl PatchTemplate<'_> {
    fn placement(&self) -> Placement<'_> {
        Placement { parent: self.parent, resource: &self.resource, cross_namespace: self.patch.lookup.cross_namespace }
    }

    /// `context` is that of one item of its `for`.
    fn render(&self, context: &Context, budget: &mut Budget) -> Result<DesiredPatch, RenderError> {
        let PatchTemplate { patch, resource, parent, .. } = self;
        let refuse = |message: String| RenderError::new(patch.template.place(), message);
        let mut manifest = patch.template.render(context, budget)?.unwrap_or_default();
        patch.shape.coerce(&mut manifest);
        drop_originals_bookkeeping(&mut manifest, patch.template.get("metadata"));
        if resource.kind.is_secret() {
            encode_string_data(&mut manifest).map_err(refuse)?;
        }
        if let Some((key, _)) = self.address().find(|(key, _)| is_blank(&manifest["metadata"][key])) {
            return Err(refuse(format!("its `metadata.{key}` is none or empty; guard it with `if`, or add `| wait`")));
        }
        let name = self.placement().set_name(&mut manifest).map_err(refuse)?;
        let reserved = reserved_field(&manifest, parent.is(&resource.kind, &name));
        if let Some(field) = reserved.or_else(|| unwritten_mark(&manifest, &patch.template)) {
            return Err(refuse(format!("a patch cannot set {field}")));
        }
        let retain = retention(patch.delete.as_ref(), context, budget)?.unwrap_or(false);
        if parent.is(&resource.kind, &name) && !retain && self.unselects(&manifest) {
            let message = "these labels would take the parent out of `watch.selector`, which withdraws them; \
                           say `delete: retain` if they are to stay";
            return Err(refuse(message.into()));
        }
        let (id, resource) = (self.step.record_id(), resource.clone());
        Ok(DesiredPatch { id, resource, force: patch.force, retain, name, manifest })
    }

    /// A parent that left the selector by its own patch would have that withdrawn, and come back, for ever.
    fn unselects(&self, manifest: &Value) -> bool {
        let mut patched = serde_json::json!({"metadata": {"labels": self.parent_labels}});
        json::merge(&mut patched, manifest.clone());
        !self.parent.rule.watch.selector.matches_object(&patched)
    }

    /// The templates of the target's name and namespace. One that is written never falls back on the parent's, since
    /// that would patch some other object.
    fn address(&self) -> impl Iterator<Item = (&'static str, &Tree)> {
        let keys = ["name"].into_iter().chain(self.resource.namespaced.then_some("namespace"));
        keys.filter_map(|key| Some((key, self.patch.template.get("metadata")?.get(key)?)))
    }

    /// The target's name, if that can be rendered without the rest.
    pub fn name(&self, context: &Context, budget: &mut Budget) -> Option<Name> {
        for (_, tree) in self.address() {
            tree.render(context, budget).ok()?.filter(|value| !is_blank(value))?;
        }
        self.placement().name(&self.patch.template, context, budget)
    }

    /// Whether the items of its `for` may have different targets.
    fn has_target_by_item(&self) -> bool {
        self.patch.lookup.each.is_some() && self.address().any(|(_, tree)| tree.as_str().is_none())
    }

    /// The patches that the items give.
    pub fn render_all(&self, contexts: Vec<Result<Context, Detail>>, values: &mut Values) -> Expansion {
        let (step, outer) = (self.step, values.context().clone());
        let (public_names, mut all) = (values.public_names(step), Expansion::default());
        for context in contexts {
            let rendered = context.as_ref().map_err(Detail::clone).and_then(|context| {
                let rendered = public_names.check(step, context).and_then(|()| self.render(context, values.budget()));
                rendered.map_err(|error| values.explain(error, context))
            });
            let detail = match rendered {
                Ok(desired) => {
                    all.add(desired);
                    continue;
                }
                Err(detail) => detail,
            };
            // An item whose `if` failed has no context to render its target's name in.
            let known = context.as_ref().ok().or((!self.has_target_by_item()).then_some(&outer));
            let name = known.and_then(|context| self.name(context, values.budget()));
            let is_public = context.as_ref().is_ok_and(|context| public_names.allow(step, context));
            all.problems.push((name.clone().filter(|_| is_public), detail));
            all.unrendered.insert(name);
        }
        all
    }
}

/// What the items of one patch give.
#[derive(Default)]
pub struct Expansion {
    /// The fields of the items that were rendered, by target.
    pub patches: BTreeMap<Name, DesiredPatch>,
    /// The targets of the other items. None stands for any that is not known.
    pub unrendered: HashSet<Option<Name>>,
    /// The targets on which items disagree.
    pub disputed: HashSet<Name>,
    /// Each with its target, if that is known and may be shown.
    pub problems: Vec<(Option<Name>, Detail)>,
}

impl Expansion {
    fn add(&mut self, desired: DesiredPatch) {
        let name = desired.name.clone();
        let agrees = match self.patches.get_mut(&name) {
            Some(earlier) => earlier.absorb(desired),
            None => self.patches.insert(name.clone(), desired).is_none(),
        };
        if !agrees {
            self.disputed.insert(name.clone());
            self.problems.push((Some(name), Detail::ItemsDisagree));
        }
    }

    /// Whether both want the same fields on the same targets, and as many items fail.
    pub fn is_same_as(&self, other: &Expansion) -> bool {
        let [own, others] = [self, other].map(|all| all.patches.values().map(|it| (&it.name, &it.manifest, it.retain)));
        own.eq(others) && self.problems.len() == other.problems.len()
    }

    /// Whether an apply to this target would lack no item's fields, and so withdraw none. An item whose target is not
    /// known may have fields on any that `is_recorded`.
    pub fn is_whole(&self, target: &Name, is_recorded: bool) -> bool {
        let is_lacking = self.unrendered.contains(&Some(target.clone())) || self.disputed.contains(target);
        let may_be_lacking = is_recorded && self.unrendered.contains(&None);
        !is_lacking && !may_be_lacking
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// A label, annotation or finalizer of the engine's that came from data. It could pause or hold another's object.
fn unwritten_mark(manifest: &Value, template: &Tree) -> Option<String> {
    ["labels", "annotations", "finalizers"].into_iter().find_map(|part| {
        let (given, written) = (&manifest["metadata"][part], template.get("metadata").and_then(|it| it.get(part)));
        let is_written = |key: &str| match written {
            Some(Tree::List(items, _)) => items.iter().any(|item| item.as_str() == Some(key)),
            _ => written.is_some_and(|map| map.get(key).is_some()),
        };
        let keys = given.as_object().into_iter().flat_map(|map| map.keys().map(String::as_str));
        let mut keys = keys.chain(json::items(given).iter().filter_map(Value::as_str));
        let key = keys.find(|key| key.starts_with(ENGINE_PREFIX) && !is_written(key))?;
        Some(format!("{key} among the {part}, which is the engine's, unless the rule writes that key literally"))
    })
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
