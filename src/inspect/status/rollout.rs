//! How far each rule's change has come, from its parents' records.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::object::Name;
use crate::plan::record::{Progress, Record};

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub rule: String,
    /// Parents that have the change and are past their turn.
    pub done: usize,
    /// Parents that were admitted, and have not been Ready since.
    pub moving: usize,
    /// Parents on an older revision.
    pub waiting: usize,
    /// The moving parents that have taken too long.
    pub halted_by: Vec<String>,
}

/// Where each parent stands, by rule.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<String, Vec<(Name, Option<Progress>)>>);

impl Tally {
    pub fn add(&mut self, record: &Record, parent: &Name) {
        self.0.entry(record.rule.clone()).or_default().push((parent.clone(), record.rollout.clone()));
    }

    /// Records do not say which revision is the rule's. The parent admitted last has it, and while any
    /// waits, one is moving.
    pub fn under_way(self) -> Vec<Rollout> {
        let rollouts = self.0.into_iter().filter_map(|(rule, parents)| {
            let all = || parents.iter().filter_map(|(name, progress)| Some((name, progress.as_ref()?)));
            let (_, latest) = all().filter(|(_, it)| it.admitted.is_some()).max_by_key(|(_, it)| it.admitted)?;
            let current = || all().filter(|(_, it)| it.revision == latest.revision);
            let moving = current().filter(|(_, it)| it.admitted.is_some()).count();
            Some(Rollout {
                done: current().count() - moving,
                waiting: parents.len() - current().count(),
                halted_by: current().filter(|(_, it)| it.halted).map(|(name, _)| name.to_string()).collect(),
                moving,
                rule,
            })
        });
        rollouts.collect()
    }
}
