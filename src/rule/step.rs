//! What every step has, whatever it does.

use super::{Action, ChartChild, Child, Step, Target};
use crate::template::{Loop, Read, Tree};
use crate::yaml::Place;

impl Step {
    /// `vars`, `lookups`, `children` or `patches`.
    pub fn group(&self) -> &'static str {
        match self.action {
            Action::Var(_) => "vars",
            Action::Lookup(_) => "lookups",
            Action::Child(_) => "children",
            Action::Patch(_) => "patches",
        }
    }

    /// The name by which templates read it, such as `children.web`.
    pub fn label(&self) -> String {
        format!("{}.{}", self.group(), self.id)
    }

    /// What records and outcomes call it: a child by its id, anything else by its label.
    pub(crate) fn record_id(&self) -> String {
        if matches!(self.action, Action::Child(_)) { self.id.clone() } else { self.label() }
    }

    /// Reading a whole group, or a computed key of it, reads every member.
    pub fn is_read_by(&self, read: &Read) -> bool {
        read.root == self.group() && read.key(0).is_none_or(|id| id == self.id)
    }

    /// Whether it gives objects to write, and not only values to read.
    pub(crate) fn writes(&self) -> bool {
        matches!(self.action, Action::Child(_) | Action::Patch(_))
    }

    /// The template of what it writes.
    pub(crate) fn template(&self) -> Option<&Tree> {
        match &self.action {
            Action::Var(_) | Action::Lookup(_) => None,
            Action::Child(child) => Some(&child.template),
            Action::Patch(patch) => Some(&patch.template),
        }
    }

    pub(crate) fn child(&self) -> Option<&Child> {
        if let Action::Child(child) = &self.action { Some(child) } else { None }
    }

    pub(crate) fn chart(&self) -> Option<&ChartChild> {
        self.child()?.chart()
    }

    /// Whether an object that it gives can be a Secret.
    pub(crate) fn gives_secrets(&self) -> bool {
        match self.chart() {
            Some(chart) => chart.kinds.iter().any(|child| child.target.kind.is_secret()),
            None => self.target().is_some_and(|target| target.kind.is_secret()),
        }
    }

    pub(crate) fn each(&self) -> Option<&Loop> {
        match &self.action {
            Action::Var(_) => None,
            Action::Lookup(lookup) => lookup.each.as_ref(),
            Action::Child(child) => child.each.as_ref(),
            Action::Patch(patch) => patch.lookup.each.as_ref(),
        }
    }

    /// The ids in its `after`.
    pub(crate) fn after(&self) -> &[(String, Place)] {
        match &self.action {
            Action::Var(_) | Action::Lookup(_) => &[],
            Action::Child(child) => &child.after,
            Action::Patch(patch) => &patch.after,
        }
    }

    pub fn target(&self) -> Option<&Target> {
        match &self.action {
            Action::Var(_) => None,
            Action::Lookup(lookup) => Some(&lookup.target),
            Action::Child(child) => Some(&child.target),
            Action::Patch(patch) => Some(&patch.lookup.target),
        }
    }
}
