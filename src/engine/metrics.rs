//! Prometheus metrics. No label names a parent, so there are as few series as there are rules.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;

use super::Engine;
use crate::plan::{Outcome, State, Verdict};

const STATES: [(State, &str); 5] = [
    (State::Ready, "ready"),
    (State::Progressing, "progressing"),
    (State::Stalled, "stalled"),
    (State::Released, "released"),
    (State::Superseded, "superseded"),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct OfRule {
    rule: Arc<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct OfResult {
    rule: Arc<str>,
    result: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct OfState {
    rule: Arc<str>,
    state: &'static str,
}

/// What is counted as it happens. Gauges are read off the engine at each scrape.
pub struct Metrics {
    reconciles: Family<OfResult, Counter>,
    durations: Family<OfRule, Histogram>,
    repairs: Family<OfRule, Counter>,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
    broken_files: AtomicUsize,
}

impl Metrics {
    pub fn new() -> Metrics {
        let (reconciles, repairs, reloads, broken_files) = Default::default();
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        let metrics = Metrics { reconciles, durations, repairs, reloads, broken_files };
        // A counter must be seen at 0 for its first increase to show.
        ["ok", "error"].iter().for_each(|result| drop(metrics.reloads.get_or_create(&[("result", result)])));
        metrics
    }

    pub fn count(&self, rule: &Arc<str>, outcome: &Outcome, took: Duration) {
        let result = STATES.iter().find(|(state, _)| *state == outcome.state).map_or("", |(_, name)| name);
        self.reconciles.get_or_create(&OfResult { rule: rule.clone(), result }).inc();
        let of_rule = OfRule { rule: rule.clone() };
        self.durations.get_or_create(&of_rule).observe(took.as_secs_f64());
        let repairs = outcome.changes.iter().filter(|change| change.verdict == Verdict::Repaired).count();
        self.repairs.get_or_create(&of_rule).inc_by(repairs as u64);
    }

    pub fn count_reload(&self, is_ok: bool) {
        self.reloads.get_or_create(&[("result", if is_ok { "ok" } else { "error" })]).inc();
    }

    pub fn set_broken_files(&self, count: usize) {
        self.broken_files.store(count, Ordering::Relaxed);
    }

    pub fn forget(&self, rule: &str) {
        let rule: Arc<str> = rule.into();
        for (_, result) in STATES {
            self.reconciles.remove(&OfResult { rule: rule.clone(), result });
        }
        let of_rule = OfRule { rule };
        self.durations.remove(&of_rule);
        self.repairs.remove(&of_rule);
    }
}

fn gauge(value: usize) -> Gauge {
    let gauge = Gauge::default();
    gauge.set(value as i64);
    gauge
}

impl Engine {
    /// In the OpenMetrics text format.
    pub(super) fn scrape(&self) -> String {
        let (parents, waiting, halted): (Family<_, Gauge>, Family<_, Gauge>, Family<_, Gauge>) = Default::default();
        let is_leading = *self.leading.borrow();
        for served in self.all_served().iter().filter(|_| is_leading) {
            let rule = || served.name.clone();
            for (wanted, state) in &STATES[..3] {
                let count = served.ledger.lock().values().filter(|slot| slot.state == *wanted).count();
                parents.get_or_create(&OfState { rule: rule(), state }).set(count as i64);
            }
            if let Some(gate) = &*served.gate.lock() {
                waiting.get_or_create(&OfRule { rule: rule() }).set(gate.waiting() as i64);
                halted.get_or_create(&OfRule { rule: rule() }).set(gate.is_halted(Timestamp::now()).into());
            }
        }
        let Metrics { reconciles, durations, repairs, reloads, broken_files } = &self.metrics;
        let in_error = broken_files.load(Ordering::Relaxed) + self.troubles.lock().len();
        let mut all = Registry::with_prefix("bylaw");
        all.register("reconciles", "Plans of a parent, by the state that they left it in", reconciles.clone());
        all.register("reconcile_duration_seconds", "How long a plan took, with its requests", durations.clone());
        all.register("repairs", "Children put back after a change or deletion", repairs.clone());
        all.register("reloads", "Changes of the rules' files", reloads.clone());
        all.register("api_requests", "Requests to the API server; code 0 is no answer", self.client.requests().clone());
        all.register("queue_depth", "Parents that wait for a worker", gauge(self.queue.depth()));
        all.register("queue_running", "Parents that are being planned", gauge(self.queue.running()));
        all.register("parents", "Parents by state", parents);
        all.register("rules_in_error", "Rule files with errors, and rules that cannot run", gauge(in_error));
        all.register("leader", "1 on the replica that writes", gauge(is_leading.into()));
        all.register("rollout_waiting", "Parents that wait for their turn in a rollout", waiting);
        all.register("rollout_halted", "1 while a rollout admits no parent because one is late", halted);
        let mut encoded = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut encoded, &all);
        encoded
    }
}
