//! Taking one case through its steps.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Failure;
use super::case::Case;
use super::judge::judge;
use super::result::{self, Planned};
use super::simulation::{MAX_RECONCILES, Simulation};
use super::snapshots::Snapshots;
use super::step::{Given, Step};
use crate::object::json;
use crate::rule::Rule;
use crate::yaml::{Diagnostic, Entry, Place};

/// The failures of the first step that has any. Later ones would start from a state that the author did not mean.
pub(super) fn play(case: &Case, rules: &[Arc<Rule>], snapshots: &mut Snapshots) -> Result<Vec<Failure>, Diagnostic> {
    if case.steps.is_empty() {
        return Ok(judge(case, 0, &result::of(case, rules)?, snapshots));
    }
    let operator = case.operator()?;
    let mut simulation = Simulation::new(case.fixtures(rules), &operator, &case.parent).map_err(|faults| {
        Diagnostic::error(&case.parent_place, faults.join("; ")).help("steps need a valid parent to start from")
    })?;
    let mut failures = judge(case, 0, &settle(&mut simulation, case.rule, &case.place)?, snapshots);
    for (index, step) in case.steps.iter().enumerate() {
        if !failures.is_empty() {
            break;
        }
        let faults = begin(step, &mut simulation)?;
        let mut result = settle(&mut simulation, case.rule, step.place)?;
        result.errors.extend(faults);
        failures = judge(case, index + 1, &result, snapshots);
    }
    Ok(failures)
}

/// Makes a step's changes. It gives the faults for which a change to the parent is refused.
fn begin(step: &Step, simulation: &mut Simulation) -> Result<Vec<String>, Diagnostic> {
    simulation.begin_step(step.now);
    step.objects.iter().for_each(|object| simulation.merge(object.clone()));
    for (entry, given) in &step.statuses {
        give(entry, given, simulation)?;
    }
    if let Some(place) = step.parent.map(|change| &change.place).or(step.deleting)
        && simulation.parent().is_none()
    {
        return Err(Diagnostic::error(place, "the parent is gone by this step"));
    }
    let refusal = step.parent.and_then(|change| simulation.change_parent(change.to_json()).err());
    if step.deleting.is_some() {
        simulation.delete_parent();
    }
    Ok(refusal.unwrap_or_default())
}

fn give(Entry { key: id, place, .. }: &Entry, given: &Given, simulation: &mut Simulation) -> Result<(), Diagnostic> {
    let objects = simulation.children(id);
    if objects.is_empty() {
        let help = match simulation.why_waiting(id) {
            Some(why) => format!("it is {why}; give its status in the step after the one that creates it"),
            None => "it is not wanted, or was deleted; a status goes to a child that the step before has left".into(),
        };
        return Err(Diagnostic::error(place, format!("`children.{id}` does not exist at this step")).help(help));
    }
    let statuses = match given {
        Given::ToAll(status) => vec![Some(status); objects.len()],
        Given::ToEach(statuses) => statuses.iter().map(Option::as_ref).collect(),
    };
    if statuses.len() != objects.len() {
        let names: Vec<_> = objects.iter().filter_map(|object| object["metadata"]["name"].as_str()).collect();
        let message = format!("this list needs one item for each object that `children.{id}` has at this step");
        let help = format!(
            "its objects are {}; `null` leaves one as it is, and a map in place of the list goes to all",
            names.join(", ")
        );
        return Err(Diagnostic::error(place, message).help(help));
    }
    for (mut object, status) in objects.into_iter().zip(statuses) {
        let Some(status) = status else { continue };
        let generation = object["metadata"].get("generation").and_then(Value::as_i64).unwrap_or_default();
        let status = status.render(&object, generation)?;
        json::merge(&mut object, json!({"status": status}));
        simulation.merge(object);
    }
    Ok(())
}

fn settle(simulation: &mut Simulation, rule: &Rule, at: &Place) -> Result<Planned, Diagnostic> {
    let settled = simulation.settle().ok_or_else(|| {
        Diagnostic::error(at, format!("the rule still writes after {MAX_RECONCILES} reconciles"))
            .help("look for a template that reads what it writes, such as the parent's own status")
    })?;
    let planned = settled.report.map(|report| result::planned(rule, report)).unwrap_or_default();
    let is_parent_gone = simulation.parent().is_none();
    Ok(Planned { deleted: settled.deleted, has_expired: settled.has_expired, is_parent_gone, ..planned })
}
