//! Telling whether a name is made from a Secret's value: it is, if it comes out otherwise without the values.

use std::collections::HashSet;

use crate::rule::{Action, Find, Rule, Step};
use crate::template::{Budget, Context, Loop, Read, RenderError, Tree};

type Rendered = Vec<Option<String>>;

/// The names that a step gives when Secrets have no values. None where no Secret's value can reach a name.
pub struct PublicNames(Option<HashSet<Rendered>>);

/// A step's `for`, and the templates of its namespace and name.
fn parts(step: &Step) -> (Option<&Loop>, Vec<&Tree>) {
    let names = || ["namespace", "name"].into_iter().filter_map(|key| step.template()?.get("metadata")?.get(key));
    match &step.action {
        Action::Var(_) => (None, Vec::new()),
        Action::Lookup(lookup) => {
            let name = if let Find::Name { name, .. } = &lookup.find { Some(name) } else { None };
            (lookup.each.as_ref(), lookup.namespace.iter().chain(name).collect())
        }
        Action::Child(child) => match child.chart() {
            Some(chart) => (child.each.as_ref(), chart.namespace.iter().chain(&chart.release).collect()),
            None => (child.each.as_ref(), names().collect()),
        },
        Action::Patch(patch) => (patch.lookup.each.as_ref(), names().collect()),
    }
}

fn render(trees: &[&Tree], context: &Context, budget: &mut Budget) -> Option<Rendered> {
    trees.iter().map(|tree| tree.render_text(context, budget).ok()).collect()
}

impl PublicNames {
    /// `blanked` gives the context in which Secrets have no values.
    pub(super) fn of(rule: &Rule, step: &Step, blanked: impl FnOnce(&mut Budget) -> Context) -> PublicNames {
        if !step.inputs.secret {
            return PublicNames(None);
        }
        let (each, trees) = parts(step);
        let holds_secret = |other: &Step| other.inputs.secret || other.gives_secrets();
        let is_exposed = |read: &Read| match read.root.as_str() {
            _ if read.tested => false,
            "parent" => rule.watch.kind.is_secret(),
            _ => rule.steps.iter().any(|other| other.is_read_by(read) && holds_secret(other)),
        };
        let mut reads =
            trees.iter().flat_map(|tree| tree.reads()).chain(each.into_iter().flat_map(|it| &it.items.reads));
        if !reads.any(is_exposed) {
            return PublicNames(None);
        }
        // A budget of its own, so that no rule runs out of its budget for this.
        let budget = &mut Budget::default();
        let contexts = Loop::contexts(each, &blanked(budget), budget).unwrap_or_default();
        PublicNames(Some(contexts.iter().filter_map(|context| render(&trees, context, budget)).collect()))
    }

    /// Whether this item's name holds no Secret's value. One that cannot be rendered fails in its own place.
    pub fn allow(&self, step: &Step, context: &Context) -> bool {
        let Some(public) = &self.0 else { return true };
        render(&parts(step).1, context, &mut Budget::default()).is_none_or(|name| public.contains(&name))
    }

    pub fn check(&self, step: &Step, context: &Context) -> Result<(), RenderError> {
        let message =
            "its name would show a Secret's value to all who can list such objects; name it after something else";
        if self.allow(step, context) { Ok(()) } else { Err(RenderError::new(&step.place, message)) }
    }
}
