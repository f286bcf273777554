//! Keeping the rules that run in step with the rules in the files. One that is unchanged is not disturbed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::activate::Activation;
use super::reload::Reloader;
use super::retire::retire;
use super::{Engine, Task};
use crate::plan::Operator;
use crate::rule::{Rule, RuleSet};
use crate::yaml::Diagnostic;

/// How long a rule deletes nothing, when its file may have been read half written.
const HOLD_DELETES: Duration = Duration::from_secs(3);

pub struct Roster {
    engine: Arc<Engine>,
    wanted: BTreeMap<String, (Arc<Rule>, Task)>,
    retiring: Vec<(Arc<Rule>, Task)>,
    /// The errors and warnings that have been said and still stand.
    said: BTreeSet<String>,
}

impl Roster {
    /// The engine is ready once no clone of `starting` is left.
    pub fn start(engine: Arc<Engine>, set: &RuleSet, starting: Arc<()>) -> Roster {
        let mut roster = Roster { engine, wanted: BTreeMap::new(), retiring: Vec::new(), said: BTreeSet::new() };
        roster.update(set, None, Some(starting));
        roster
    }

    /// Never ends.
    pub async fn follow(mut self, mut reloader: Reloader) {
        loop {
            let reload = reloader.next().await;
            let hold_deletes_until = reload.may_be_cut.then(|| Instant::now() + HOLD_DELETES);
            let is_ok = self.update(&reload.set, hold_deletes_until, None);
            self.engine.metrics.count_reload(is_ok);
        }
    }

    /// Whether the files have no error.
    fn update(&mut self, set: &RuleSet, hold_deletes_until: Option<Instant>, starting: Option<Arc<()>>) -> bool {
        let stays = |old: &Rule| set.rules.iter().any(|new| new.name == old.name && is_heir(new, old));
        for (_, (rule, _)) in self.wanted.extract_if(.., |_, (old, _)| !stays(old)).collect::<Vec<_>>() {
            self.remove(rule);
        }
        self.retiring.retain(|(old, task)| !task.0.is_finished() && !set.rules.iter().any(|new| is_heir(new, old)));

        let mut diagnostics = set.diagnostics.clone();
        for rule in &set.rules {
            if self.wanted.get(&rule.name).is_some_and(|(old, _)| old.digest == rule.digest) {
                continue;
            }
            match Operator::from_env(rule.clone()) {
                Ok(operator) => {
                    let (engine, operator, starting) = (self.engine.clone(), Arc::new(operator), starting.clone());
                    engine.troubles.lock().remove(&rule.name);
                    let task = Task::spawn(Activation { engine, operator, hold_deletes_until, starting }.run());
                    self.wanted.insert(rule.name.clone(), (rule.clone(), task));
                }
                Err(diagnostic) => diagnostics.push(diagnostic),
            }
        }
        self.say(&diagnostics)
    }

    fn remove(&mut self, rule: Arc<Rule>) {
        let engine = &self.engine;
        engine.queue.remove_rule(&rule.name);
        engine.troubles.lock().remove(&rule.name);
        engine.served.lock().remove(rule.name.as_str());
        engine.metrics.forget(&rule.name);
        tracing::info!(rule = rule.name, "rule removed");
        if rule.may_hold() {
            self.retiring.push((rule.clone(), Task::spawn(retire(engine.clone(), rule))));
        }
    }

    fn say(&mut self, diagnostics: &[Diagnostic]) -> bool {
        for diagnostic in diagnostics.iter().filter(|it| !self.said.contains(&it.to_string())) {
            match diagnostic.is_error() {
                true => self.engine.rule_failed(diagnostic.to_string()),
                false => tracing::warn!("{diagnostic}"),
            }
        }
        self.said = diagnostics.iter().map(Diagnostic::to_string).collect();
        let broken: BTreeSet<_> =
            diagnostics.iter().filter(|it| it.is_error()).map(|it| &it.place.source.path).collect();
        self.engine.metrics.set_broken_files(broken.len());
        broken.is_empty()
    }
}

/// Whether `new` looks after the parents of `old`.
fn is_heir(new: &Rule, old: &Rule) -> bool {
    new.watch.kind.same_as(&old.watch.kind) && new.names().any(|name| name == old.name)
}
