//! What is counted as it happens. No label names a parent, so there are as few series as there are rules.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prometheus_client::registry::Registry;

use crate::plan::{Outcome, State, Verdict};

const STATES: [(State, &str); 5] = [
    (State::Ready, "ready"),
    (State::Progressing, "progressing"),
    (State::Stalled, "stalled"),
    (State::Released, "released"),
    (State::Superseded, "superseded"),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct OfRule {
    pub rule: Arc<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct OfResult {
    rule: Arc<str>,
    result: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct OfState {
    pub rule: Arc<str>,
    pub state: &'static str,
}

pub fn state_label(state: State) -> &'static str {
    STATES.iter().find(|(known, _)| *known == state).map_or("", |(_, label)| label)
}

/// Whether the rules' files were free of errors after a change.
#[derive(Clone, Copy)]
pub enum ReloadResult {
    Ok,
    Error,
}

pub struct Metrics {
    reconciles: Family<OfResult, Counter>,
    durations: Family<OfRule, Histogram>,
    repairs: Family<OfRule, Counter>,
    renders: Family<OfRule, Counter>,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
    /// The rules that have series.
    rules: Mutex<HashSet<Arc<str>>>,
}

impl Metrics {
    pub fn new() -> Metrics {
        let (reconciles, repairs, renders, reloads) = Default::default();
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        let metrics = Metrics { reconciles, durations, repairs, renders, reloads, rules: Mutex::default() };
        // A counter must be seen at 0 for its first increase to show.
        ["ok", "error"].iter().for_each(|result| drop(metrics.reloads.get_or_create(&[("result", result)])));
        metrics
    }

    pub fn count(&self, rule: &Arc<str>, outcome: &Outcome, took: Duration) {
        let result = state_label(outcome.state);
        self.reconciles.get_or_create(&OfResult { rule: rule.clone(), result }).inc();
        let of_rule = OfRule { rule: rule.clone() };
        self.durations.get_or_create(&of_rule).observe(took.as_secs_f64());
        let repairs = outcome.changes.iter().filter(|change| change.verdict == Verdict::Repaired).count();
        self.repairs.get_or_create(&of_rule).inc_by(repairs as u64);
        self.rules.lock().insert(rule.clone());
    }

    pub fn count_renders(&self, rule: &Arc<str>, renders: u64) {
        if renders > 0 {
            self.renders.get_or_create(&OfRule { rule: rule.clone() }).inc_by(renders);
        }
    }

    pub fn count_reload(&self, result: ReloadResult) {
        let result = match result {
            ReloadResult::Ok => "ok",
            ReloadResult::Error => "error",
        };
        self.reloads.get_or_create(&[("result", result)]).inc();
    }

    pub fn register(&self, all: &mut Registry) {
        let Metrics { reconciles, durations, repairs, renders, reloads, .. } = self;
        all.register("reconciles", "Plans of a parent, by the state that they left it in", reconciles.clone());
        all.register("reconcile_duration_seconds", "How long a plan took, with its requests", durations.clone());
        all.register("repairs", "Children put back after a change or deletion", repairs.clone());
        all.register("chart_renders", "Releases of charts that were rendered", renders.clone());
        all.register("reloads", "Changes of the rules' files", reloads.clone());
    }

    /// Drops the series of the rules that no longer run. A plan may be counted after its rule has stopped.
    pub fn retain(&self, runs: impl Fn(&str) -> bool) {
        self.rules.lock().extract_if(|rule| !runs(rule)).for_each(|rule| self.forget(rule));
    }

    fn forget(&self, rule: Arc<str>) {
        for (_, result) in STATES {
            self.reconciles.remove(&OfResult { rule: rule.clone(), result });
        }
        let of_rule = OfRule { rule };
        self.durations.remove(&of_rule);
        self.repairs.remove(&of_rule);
        self.renders.remove(&of_rule);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rules_that_run_keep_their_series() {
        let (metrics, of) = (Metrics::new(), |rule: &str| OfRule { rule: rule.into() });
        for rule in ["old", "new"] {
            metrics.repairs.get_or_create(&of(rule)).inc();
            metrics.rules.lock().insert(rule.into());
        }
        metrics.retain(|rule| rule == "new");
        assert_eq!(["old", "new"].map(|rule| metrics.repairs.get(&of(rule)).is_some()), [false, true]);
    }
}
