//! Keeping the rules that run in step with the rules in the files. One that is unchanged is not disturbed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::activate::Activator;
use super::controller::Controllers;
use super::metrics::{Metrics, ReloadResult};
use super::readiness::Starting;
use super::reload::{Integrity, Reload, Reloader};
use super::retire::{Retiree, Retirer};
use super::rule_errors::RuleErrors;
use crate::cluster::Task;
use crate::plan::Operator;
use crate::rule::Rule;
use crate::rule::footprint::Left;
use crate::yaml::Diagnostic;

/// How long a rule deletes nothing, when its file may have been read half written.
const HOLD_DELETES: Duration = Duration::from_secs(3);

pub struct RuleManager {
    activator: Arc<Activator>,
    retirer: Arc<Retirer>,
    controllers: Arc<Controllers>,
    errors: Arc<RuleErrors>,
    metrics: Arc<Metrics>,
    /// The rules in the files, each with the task that activates it.
    desired: BTreeMap<String, (Arc<Rule>, Task)>,
    /// The rules that were removed, each with the task that takes its finalizers off.
    retiring: Vec<(Arc<Retiree>, Task)>,
}

impl RuleManager {
    pub fn new(activator: Activator, retirer: Retirer, metrics: Arc<Metrics>) -> RuleManager {
        RuleManager {
            controllers: activator.controllers.clone(),
            errors: activator.errors.clone(),
            activator: Arc::new(activator),
            retirer: Arc::new(retirer),
            metrics,
            desired: BTreeMap::new(),
            retiring: Vec::new(),
        }
    }

    /// Activates the first rules, each of which holds `starting` until it runs or has failed. Then applies each change
    /// of the files, for ever.
    pub async fn follow(mut self, mut reloader: Reloader, starting: Starting) {
        for trace in self.activator.clone().inherited.iter().filter(|trace| trace.left == Left::Finalizer) {
            self.release(Retiree { kind: trace.parent(), name: trace.rule.clone() });
        }
        self.update(reloader.first().await, Some(starting));
        loop {
            let result = self.update(reloader.next().await, None);
            self.metrics.count_reload(result);
        }
    }

    fn update(&mut self, Reload { set, integrity, held }: Reload, starting: Option<Starting>) -> ReloadResult {
        let hold_deletes_until = (integrity == Integrity::MayBeCut).then(|| Instant::now() + HOLD_DELETES);
        let fate = |old: &Rule| fate(old, &set.rules, !held.is_empty());
        let left = self.desired.extract_if(.., |_, (old, _)| fate(old) != Fate::Stays).map(|(_, (rule, _))| rule);
        for old in left.collect::<Vec<_>>() {
            self.errors.clear(&old);
            if fate(&old) == Fate::Stops {
                tracing::info!(rule = old.name, "rule removed");
            }
            self.retire(&old, &set.rules);
        }
        // Among these may be a version from before, which ran on for the one that has just left.
        for running in self.controllers.all().iter().filter(|it| fate(&it.operator.rule) != Fate::Stays) {
            if fate(&running.operator.rule) == Fate::Stops {
                self.controllers.stop(&running.name);
            }
            self.retire(&running.operator.rule, &set.rules);
        }
        self.metrics.retain(|rule| self.controllers.get(rule).is_some());
        self.retiring
            .retain(|(old, task)| !task.is_finished() && !set.rules.iter().any(|new| old.is_succeeded_by(new)));

        let mut diagnostics = [set.diagnostics, held].concat();
        for rule in &set.rules {
            if self.desired.get(&rule.name).is_some_and(|(old, _)| old.digest == rule.digest) {
                continue;
            }
            match Operator::from_env(rule.clone()) {
                Ok(operator) => {
                    self.errors.clear(rule);
                    let task = self.activator.spawn(operator, hold_deletes_until, starting.clone());
                    self.desired.insert(rule.name.clone(), (rule.clone(), task));
                }
                Err(diagnostic) => diagnostics.push(diagnostic),
            }
        }
        self.errors.set_diagnostics(&diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) { ReloadResult::Error } else { ReloadResult::Ok }
    }

    /// Has the finalizers of a rule that is gone taken off, once it has stopped, unless one of `rules` inherits them.
    fn retire(&mut self, old: &Rule, rules: &[Arc<Rule>]) {
        if old.may_hold() {
            let kind = &old.watch.kind;
            let orphaned = old.names().filter(|name| !rules.iter().any(|new| new.succeeds(name, kind)));
            orphaned.for_each(|name| self.release(Retiree { kind: kind.clone(), name: name.into() }));
        }
    }

    fn release(&mut self, retiree: Retiree) {
        self.retiring.retain(|(other, _)| **other != retiree);
        let retiree = Arc::new(retiree);
        self.retiring.push((retiree.clone(), self.retirer.spawn(retiree)));
    }
}

/// What becomes of a rule when the files change.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    /// It has another name or another kind of parents now, and runs on until that version can work.
    HandsOver,
    Stops,
}

fn fate(old: &Rule, rules: &[Arc<Rule>], is_a_file_held: bool) -> Fate {
    let shares_parents = |new: &Arc<Rule>| new.watch.kind.same_as(&old.watch.kind);
    match rules.iter().find(|new| new.names().any(|name| name == old.name)) {
        Some(new) if shares_parents(new) && new.name == old.name => Fate::Stays,
        Some(new) if shares_parents(new) => Fate::HandsOver,
        // Only one rule may write a kind's status.
        Some(_) if old.writes_status() && rules.iter().any(|new| shares_parents(new) && new.writes_status()) => {
            Fate::Stops
        }
        Some(_) => Fate::HandsOver,
        // It may have moved to the file that is held back.
        None if is_a_file_held && !rules.iter().any(shares_parents) => Fate::Stays,
        None => Fate::Stops,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::RuleSet;

    #[test]
    fn a_rule_runs_on_while_it_has_a_next_version_or_may_be_in_a_file_that_is_held_back() {
        let text = |name: &str, kind: &str| {
            format!("name: {name}\nwatch: {{apiVersion: a.example/v1, kind: {kind}}}\ncrd: {{}}\n---\n")
        };
        let rules = |text: &str| RuleSet::from_text("a.yaml", text).rules;
        let old = &rules(&text("a", "A"))[0];
        for (next, is_a_file_held, wanted) in [
            (text("a", "A"), false, Fate::Stays),
            (text("b\nformerly: [a]", "A"), false, Fate::HandsOver),
            (text("a", "B"), false, Fate::HandsOver),
            (text("a", "B") + &text("b", "A"), false, Fate::Stops),
            (text("b", "B"), false, Fate::Stops),
            (text("b", "B"), true, Fate::Stays),
            (text("b", "A"), true, Fate::Stops),
        ] {
            assert_eq!(fate(old, &rules(&next), is_a_file_held), wanted, "{next}");
        }
    }
}
