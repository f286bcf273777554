//! Putting steps in dependency order.

use std::collections::BTreeSet;

use super::{Action, Origin, Rule, Step, reads};
use crate::template::{Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics, suggest};

/// Sorts the steps so that each follows what it needs, and otherwise stays in written order. False on a cycle.
pub(super) fn arrange(rule: &mut Rule, found: &mut Diagnostics) -> bool {
    link(rule, found);
    let mut order = Vec::new();
    for start in 0..rule.steps.len() {
        if let Err(cycle) = visit(start, &rule.steps, &mut Vec::new(), &mut order) {
            let names: Vec<String> = cycle.iter().map(|&index| rule.steps[index].label()).collect();
            let error = Diagnostic::error(&rule.steps[cycle[0]].place, format!("a cycle: {}", names.join(" -> ")));
            found.push(error.help("each reads the next or comes `after` it; remove one of these links"));
            return false;
        }
    }
    let mut unsorted: Vec<Option<Step>> = rule.steps.drain(..).map(Some).collect();
    rule.steps = order.iter().filter_map(|&index| unsorted[index].take()).collect();
    link(rule, &mut Diagnostics::default());
    find_dependents(rule);
    true
}

fn find_dependents(rule: &mut Rule) {
    // For each step, the children and patches that it needs with only vars and lookups between.
    let mut needs: Vec<BTreeSet<usize>> = Vec::new();
    for step in &rule.steps {
        let mut needed = BTreeSet::new();
        for &input in step.inputs.steps.iter().chain(&step.inputs.after) {
            if rule.steps[input].writes() { needed.extend([input]) } else { needed.extend(&needs[input]) }
        }
        for &other in needed.iter().filter(|_| step.writes()) {
            rule.dependents.add(rule.steps[other].record_id(), step.record_id());
        }
        needs.push(needed);
    }
    let (is_ordered, mut is_needed) = (rule.is_ordered(), vec![false; needs.len()]);
    for (index, step) in rule.steps.iter_mut().enumerate().rev() {
        let mut holds_back = is_needed[index];
        if let Action::Child(child) = &mut step.action {
            child.is_deleted_in_turn = is_ordered && is_needed[index];
            if let Origin::Chart(chart) = &mut child.origin {
                chart.kinds.iter_mut().for_each(|kind| kind.is_deleted_in_turn = is_ordered && is_needed[index]);
            }
            let policy = child.delete.as_ref().map(Tree::as_str);
            holds_back |=
                !child.finalizing && !policy.map_or(child.is_retained_by_default(), |it| it == Some("retain"));
        } else if let Action::Patch(patch) = &step.action {
            holds_back |= !patch.is_of_parent && !patch.is_always_retained();
        }
        needs[index].iter().for_each(|&needed| is_needed[needed] |= holds_back);
    }
}

/// Fills in every index, for the steps as they now stand.
fn link(rule: &mut Rule, found: &mut Diagnostics) {
    for index in 0..rule.steps.len() {
        let step = &rule.steps[index];
        let (read, after) = (read_by(&reads::of_step(step), &rule.steps, Some(index)), after(step, &rule.steps, found));
        let is_finalizing = |step: &Step| matches!(&step.action, Action::Child(child) if child.finalizing);
        if let Some(&late) = read.iter().chain(&after).find(|&&other| is_finalizing(&rule.steps[other]))
            && step.writes()
            && !is_finalizing(step)
        {
            let message = format!(
                "`{}` exists only while the parent is deleted, so this would wait for ever",
                rule.steps[late].id
            );
            found.push(
                Diagnostic::error(&step.place, message)
                    .help("an ordinary child or a patch cannot depend on one under `finalize`"),
            );
        }
        rule.steps[index].inputs.steps = read;
        rule.steps[index].inputs.after = after;
    }
    for part in &mut rule.status {
        part.inputs.steps = read_by(&part.tree.reads(), &rule.steps, None);
    }
    if let Some(expire) = &mut rule.expire {
        expire.inputs.steps = read_by(&expire.moment.reads(), &rule.steps, None);
    }
    for condition in &mut rule.conditions {
        condition.inputs.steps = read_by(&reads::of_condition(condition), &rule.steps, None);
    }
}

/// A step that reads its own group as a whole does not read itself.
fn read_by(reads: &[&Read], steps: &[Step], reader: Option<usize>) -> Vec<usize> {
    let is_read =
        |index: usize, read: &Read| steps[index].is_read_by(read) && (read.key(0).is_some() || reader != Some(index));
    (0..steps.len()).filter(|&index| reads.iter().any(|read| is_read(index, read))).collect()
}

fn after(step: &Step, steps: &[Step], found: &mut Diagnostics) -> Vec<usize> {
    let writers = || steps.iter().enumerate().filter(|(_, other)| other.writes());
    let indexes = step.after().iter().filter_map(|(id, place)| {
        let exact = writers().find(|(_, other)| other.record_id() == *id);
        let index = exact.or_else(|| writers().find(|(_, other)| other.id == *id)).map(|(index, _)| index);
        found.keep(index.ok_or_else(|| {
            let help = suggest(id.trim_start_matches("children."), writers().map(|(_, other)| other.id.as_str()));
            Diagnostic::error(place, format!("no child has the id `{id}`")).help(help)
        }))
    });
    indexes.collect()
}

fn visit(index: usize, steps: &[Step], trail: &mut Vec<usize>, order: &mut Vec<usize>) -> Result<(), Vec<usize>> {
    if let Some(start) = trail.iter().position(|&earlier| earlier == index) {
        return Err([&trail[start..], &[index]].concat());
    }
    if !order.contains(&index) {
        trail.push(index);
        let inputs = &steps[index].inputs;
        inputs.steps.iter().chain(&inputs.after).try_for_each(|&needed| visit(needed, steps, trail, order))?;
        trail.pop();
        order.push(index);
    }
    Ok(())
}
