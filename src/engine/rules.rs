//! Keeping the rules that run in step with the rules in the files. One that is unchanged is not disturbed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::activate::Activator;
use super::controller::Controllers;
use super::metrics::{Metrics, ReloadResult};
use super::readiness::Starting;
use super::reload::{Integrity, Reloader};
use super::retire::Retirer;
use super::rule_errors::RuleErrors;
use crate::cluster::Task;
use crate::plan::Operator;
use crate::rule::{Rule, RuleSet};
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
    retiring: Vec<(Arc<Rule>, Task)>,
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

    /// Activates the rules that the engine starts with. Each holds `starting` until it runs or has failed.
    pub fn start(&mut self, set: &RuleSet, starting: Starting) {
        self.update(set, None, Some(starting));
    }

    /// Applies each change of the files, for ever.
    pub async fn follow(mut self, mut reloader: Reloader) {
        loop {
            let reload = reloader.next().await;
            let hold_deletes_until = (reload.integrity == Integrity::MayBeCut).then(|| Instant::now() + HOLD_DELETES);
            let result = self.update(&reload.set, hold_deletes_until, None);
            self.metrics.count_reload(result);
        }
    }

    fn update(
        &mut self,
        set: &RuleSet,
        hold_deletes_until: Option<Instant>,
        starting: Option<Starting>,
    ) -> ReloadResult {
        let stays = |old: &Rule| set.rules.iter().any(|new| new.name == old.name && is_successor(new, old));
        for (_, (rule, _)) in self.desired.extract_if(.., |_, (old, _)| !stays(old)).collect::<Vec<_>>() {
            self.remove(rule);
        }
        self.retiring.retain(|(old, task)| !task.is_finished() && !set.rules.iter().any(|new| is_successor(new, old)));

        let mut diagnostics = set.diagnostics.clone();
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

    fn remove(&mut self, rule: Arc<Rule>) {
        self.controllers.stop(&rule.name);
        self.errors.clear(&rule);
        self.metrics.forget(&rule.name);
        tracing::info!(rule = rule.name, "rule removed");
        if rule.may_hold() {
            self.retiring.push((rule.clone(), self.retirer.spawn(rule)));
        }
    }
}

/// Whether `new` looks after the parents of `old`.
fn is_successor(new: &Rule, old: &Rule) -> bool {
    new.watch.kind.same_as(&old.watch.kind) && new.names().any(|name| name == old.name)
}
