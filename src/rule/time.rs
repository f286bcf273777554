//! A rule's `expire`, and which of its Jobs follow a schedule.

use super::section::Section;
use super::{Action, Expire, Inputs, Rule, Step, reads};
use crate::object::moment;
use crate::template::{Compiler, Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

pub(super) fn expire(top: &Section, found: &mut Diagnostics) -> Option<Expire> {
    let tree = Compiler::new(found).tree(top.get("expire")?);
    let is_templated = matches!(tree, Tree::Value(_) | Tree::Text(_));
    if !is_templated && tree.as_str().and_then(moment::parse).is_none() {
        let help =
            "write `\"{{ metadata.creationTimestamp | later('3d') }}\"`, or a moment such as 2027-01-31T08:00:00Z";
        found.push(Diagnostic::error(tree.place(), "`expire` needs a moment").help(help));
    }
    Some(Expire { moment: tree, inputs: Inputs::default() })
}

/// The steps must be in dependency order.
pub(super) fn find_scheduled_jobs(rule: &mut Rule) {
    let mut ticks: Vec<bool> = Vec::new();
    for index in 0..rule.steps.len() {
        let (earlier, rest) = rule.steps.split_at_mut(index);
        let Some(step) = rest.first_mut() else { break };
        let follows_cron = |read: &&Read| {
            (read.is_of_clock() && read.key(0) == Some("cron"))
                || earlier.iter().zip(&ticks).any(|(var, ticks): (&Step, _)| *ticks && var.is_read_by(read))
        };
        let is_ticking_var = matches!(step.action, Action::Var(_)) && reads::of_step(step).iter().any(follows_cron);
        if let Action::Child(child) = &mut step.action
            && child.target.kind.is("batch", "Job")
        {
            let metadata = child.template.get("metadata");
            let name = metadata.and_then(|metadata| metadata.get("name")).or(metadata);
            let mut reads = name.map(Tree::reads).unwrap_or_default();
            reads.extend(child.each.iter().flat_map(|each| &each.items.reads));
            child.is_scheduled = reads.iter().any(follows_cron);
        }
        ticks.push(is_ticking_var);
    }
}
