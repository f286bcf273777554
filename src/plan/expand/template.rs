//! From a child's template to the object that is wanted.

use std::sync::Arc;

use serde_json::Value;

use super::place::Placement;
use super::secret::{Generated, encode_string_data};
use crate::object::digest::Digest;
use crate::object::{FieldPath, Name, Resource};
use crate::plan::desired::{Desired, Disposal, Phase, Policy};
use crate::plan::marks;
use crate::plan::ownership::Identity;
use crate::plan::problem::StepIndex;
use crate::plan::record::{ANNOTATION_PREFIX, Key};
use crate::rule::Child;
use crate::template::{Budget, Context, RenderError, Tree};

/// What ties a live object to others, and must not tie its copy.
const BOOKKEEPING: [&str; 4] = ["ownerReferences", "finalizers", "generateName", "selfLink"];
/// How the annotations start by which tools claim or track a live object.
const CLAIMS: [&str; 4] =
    ["bylaw.dev/", "meta.helm.sh/", "argocd.argoproj.io/tracking-id", "deployment.kubernetes.io/"];

pub const HELM_POLICY: &str = "helm.sh/resource-policy";

/// A child's template, for one item of its `for`.
pub struct Template<'a> {
    pub step: StepIndex,
    pub child: &'a Child,
    pub resource: Arc<Resource>,
    pub context: &'a Context,
    pub parent: &'a Identity<'a>,
}

impl Template<'_> {
    pub fn render(&self, generated: &Generated, budget: &mut Budget) -> Result<Desired, RenderError> {
        let Template { child, resource, .. } = self;
        let refuse = |message: String| RenderError::new(child.template.place(), message);
        let context = &generated.bind(self.context);
        let mut manifest = child.template.render(context, budget)?.unwrap_or_default();
        child.shape.coerce(&mut manifest);
        drop_originals_bookkeeping(&mut manifest, child.template.get("metadata"));
        let generated = match resource.kind.is_secret() {
            true => encode_string_data(&mut manifest).and_then(|()| generated.fill(&mut manifest)).map_err(refuse)?,
            false => Vec::new(),
        };
        self.desire(manifest, generated, budget)
    }

    /// The object that is wanted for this manifest, of which these keys were generated.
    pub fn desire(
        &self,
        mut manifest: Value,
        generated: Vec<String>,
        budget: &mut Budget,
    ) -> Result<Desired, RenderError> {
        let Template { child, resource, parent, .. } = self;
        let refuse = |message: String| RenderError::new(child.template.place(), message);
        let name = self.set_name(&mut manifest).map_err(refuse)?;

        let (paths, ignored) = self.ignored(budget)?;
        let content = if ignored.is_empty() {
            Digest::of_json(&manifest)
        } else {
            let mut rest = manifest.clone();
            ignored.iter().for_each(|path| path.remove(&mut rest));
            Digest::of_json(&rest)
        };
        let is_kept = child.is_of_chart() && manifest["metadata"]["annotations"][HELM_POLICY] == "keep";
        let said = retention(child.delete.as_ref(), self.context, budget)?;
        let disposal = match is_kept || said.unwrap_or(child.is_retained_by_default() || !generated.is_empty()) {
            true => Disposal::Retain,
            false if !parent.can_own(&name) => Disposal::Finalizer,
            false if child.is_deleted_in_turn => Disposal::Ordered,
            false => Disposal::OwnerReference,
        };
        let phase = if child.finalizing { Phase::Finalize } else { Phase::Ordinary };
        let is_witness = parent.rule.is_ordered() && disposal == Disposal::OwnerReference;
        let mut desired = Desired {
            step: self.step,
            id: parent.rule.steps[self.step].id.clone(),
            resource: resource.clone(),
            key: Key::new(&resource.kind, &name),
            generated,
            policy: Policy { update: child.update, adopt: child.adopt, disposal, phase, is_witness },
            is_of_chart: child.is_of_chart(),
            marks: 0,
            name,
            manifest,
            content,
            ignored,
        };
        marks::add(&mut desired, parent, paths).map_err(refuse)?;
        Ok(desired)
    }

    fn placement(&self) -> Placement<'_> {
        Placement { parent: self.parent, resource: &self.resource, cross_namespace: self.child.cross_namespace }
    }

    pub fn set_name(&self, manifest: &mut Value) -> Result<Name, String> {
        let name = self.placement().set_name(manifest)?;
        if self.parent.is(&self.resource.kind, &name) {
            return Err("it would be its own parent; give it another name".into());
        }
        Ok(name)
    }

    /// The paths of `ignore`, as written and as parsed.
    fn ignored(&self, budget: &mut Budget) -> Result<(Vec<Value>, Vec<FieldPath>), RenderError> {
        let Some(tree) = &self.child.ignore else { return Ok(Default::default()) };
        let mut written = match tree.render(self.context, budget)? {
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

    /// The object's name, if that can be rendered without the rest of it.
    pub fn name(&self, budget: &mut Budget) -> Option<Name> {
        self.placement().name(&self.child.template, self.context, budget)
    }
}

/// Whether a `delete` says `retain`. None if it says nothing.
pub(super) fn retention(
    delete: Option<&Tree>,
    context: &Context,
    budget: &mut Budget,
) -> Result<Option<bool>, RenderError> {
    let Some(tree) = delete else { return Ok(None) };
    match tree.render_text(context, budget)?.as_deref() {
        None => Ok(None),
        Some(policy @ ("retain" | "cascade")) => Ok(Some(policy == "retain")),
        Some(other) => {
            Err(RenderError::new(tree.place(), format!("`delete` must be cascade or retain, not `{other}`")))
        }
    }
}

/// A manifest with a UID has the metadata of a live object. It keeps none of that object's owners, finalizers or
/// claims by other tools, unless the template itself writes them.
pub(super) fn drop_originals_bookkeeping(manifest: &mut Value, written: Option<&Tree>) {
    let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let is_copy = metadata.contains_key("uid");
    metadata.retain(|key, _| {
        !is_copy || !BOOKKEEPING.contains(&key.as_str()) || written.is_some_and(|it| it.get(key).is_some())
    });
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        let is_written = |key: &str| written.and_then(|it| it.get("annotations")?.get(key)).is_some();
        let is_claim = |key: &str| is_copy && CLAIMS.iter().any(|prefix| key.starts_with(prefix));
        annotations.retain(|key, _| !(key.starts_with(ANNOTATION_PREFIX) || is_claim(key)) || is_written(key));
    }
}
