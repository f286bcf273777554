//! One release of a chart for one parent, and where its objects may be.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::kinds::Kind;
use crate::object::digest::{Digest, hex};
use crate::object::{Name, Object, Resource, dns_name};
use crate::plan::expand::Template;
use crate::plan::ownership::{Identity, Ownership};
use crate::plan::problem::{Holder, StepIndex, Stop};
use crate::plan::record::Key;
use crate::rule::{ChartChild, Child, Target};
use crate::template::{Context, RenderError};

pub(super) const HELM_HOOK: &str = "helm.sh/hook";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub(super) struct Job<'a> {
    pub step: StepIndex,
    pub id: &'a str,
    pub child: &'a Child,
    pub chart: &'a ChartChild,
    pub parent: &'a Identity<'a>,
    pub context: Context,
    pub release: Name,
    pub values: Value,
    /// While the release is being taken over.
    pub helms_hooks: Vec<Key>,
}

impl<'a> Job<'a> {
    pub fn refuse(&self, message: impl Into<String>) -> Stop {
        RenderError::new(&self.chart.place, message).into()
    }

    /// The release's name as the record has it.
    pub fn recorded_name(&self) -> String {
        let is_home = self.release.namespace() == self.parent.name.namespace();
        if is_home { self.release.name().into() } else { self.release.to_string() }
    }

    /// Of all that makes a revision.
    pub fn digest(&self) -> String {
        hex(Digest::of_json(&json!([self.release.to_string(), self.chart.chart.package().digest(), self.values])))
    }

    pub fn draws_name(&self) -> Name {
        Name::new(self.release.namespace(), &dns_name(&format!("{}-{}-draws", self.release.name(), self.id), 253))
    }

    /// What says how this object is treated, if the chart may make it.
    pub fn member(&self, kind: &Kind, name: &Name) -> Option<&'a Child> {
        let draws = self.chart.draws.as_ref().filter(|_| kind.is_secret() && *name == self.draws_name());
        draws.or(self.chart.kind(kind))
    }

    /// A chart may use another version of a kind than the one that the rule's watches began with.
    pub fn target(member: &Child, kind: &Kind) -> Target {
        Target { kind: kind.clone(), ..member.target.clone() }
    }

    pub fn template<'t>(&'t self, member: &'t Child, resource: Arc<Resource>) -> Template<'t> {
        Template { step: self.step, child: member, resource, context: &self.context, parent: self.parent }
    }

    pub fn helms_marks(&self) -> Value {
        let annotations = json!({RELEASE_NAME: self.release.name(), RELEASE_NAMESPACE: self.release.namespace()});
        json!({"metadata": {"annotations": annotations}})
    }

    /// Whether the rule may take it over from Helm.
    pub fn is_helms(&self, kind: &Kind, object: &Object) -> bool {
        let meta = object.meta();
        let named = [RELEASE_NAME, RELEASE_NAMESPACE].map(|key| meta.annotation(key));
        let is_named = named == [Some(self.release.name()), Some(self.release.namespace())];
        // Helm does not annotate its hooks, so only its record tells of those.
        let is_hook =
            || meta.annotation(HELM_HOOK).is_some() && self.helms_hooks.contains(&Key::new(kind, &object.name));
        self.child.adopt && (is_named || is_hook())
    }

    /// Whether it is the release's own, or is about to be.
    pub fn owns(&self, kind: &Kind, object: &Object) -> bool {
        let meta = object.meta();
        match self.parent.ownership(kind, object, &meta, false) {
            Ownership::Ours => meta.stamp().is_none_or(|stamp| stamp.child == self.id || !self.is_id(stamp.child)),
            Ownership::Other(Holder::Nobody) => self.is_helms(kind, object),
            Ownership::Other(_) => false,
        }
    }

    /// An id that has left the rule may have become this one.
    fn is_id(&self, id: &str) -> bool {
        self.parent.rule.steps.iter().any(|step| step.id == id && step.child().is_some())
    }
}
