//! What `/metrics` shows: the counters, and gauges that are read off the engine's parts at each scrape.

use std::sync::Arc;

use prometheus_client::encoding::text;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;

use super::controller::Controllers;
use super::leadership::Leadership;
use super::metrics::{Metrics, OfRule, OfState, state_label};
use super::queue::Queue;
use super::rule_errors::RuleErrors;
use crate::cluster::Client;
use crate::plan::State;

#[derive(Clone)]
pub struct Exporter {
    pub metrics: Arc<Metrics>,
    pub client: Client,
    pub leadership: Leadership,
    pub queue: Arc<Queue>,
    pub controllers: Arc<Controllers>,
    pub errors: Arc<RuleErrors>,
}

impl Exporter {
    /// Every metric, in the OpenMetrics text format.
    pub fn scrape(&self) -> String {
        let (parents, waiting, halted): (Family<_, Gauge>, Family<_, Gauge>, Family<_, Gauge>) = Default::default();
        let is_leader = self.leadership.is_leader();
        for controller in self.controllers.all().iter().filter(|_| is_leader) {
            let rule = || controller.name.clone();
            for state in [State::Ready, State::Progressing, State::Stalled] {
                let labels = OfState { rule: rule(), state: state_label(state) };
                parents.get_or_create(&labels).set(controller.parents.count(state) as i64);
            }
            if let Some(progress) = controller.rollout_progress() {
                waiting.get_or_create(&OfRule { rule: rule() }).set(progress.waiting as i64);
                halted.get_or_create(&OfRule { rule: rule() }).set(progress.is_halted.into());
            }
        }
        let mut all = Registry::with_prefix("bylaw");
        self.metrics.retain(|rule| self.controllers.get(rule).is_some());
        self.metrics.register(&mut all);
        all.register("api_requests", "Requests to the API server; code 0 is no answer", self.client.requests().clone());
        all.register("queue_depth", "Parents that wait for a worker", gauge(self.queue.depth()));
        all.register("queue_running", "Parents that are being planned", gauge(self.queue.running()));
        all.register("parents", "Parents by state", parents);
        all.register(
            "rules_in_error",
            "Rule files with errors, and rules that cannot run",
            gauge(self.rules_in_error()),
        );
        all.register("leader", "1 on the replica that writes", gauge(is_leader.into()));
        all.register("rollout_waiting", "Parents that wait for their turn in a rollout", waiting);
        all.register("rollout_halted", "1 while a rollout admits no parent because one is late", halted);
        let mut encoded = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut encoded, &all);
        encoded
    }

    fn rules_in_error(&self) -> usize {
        let mut impaired = self.controllers.all();
        impaired.retain(|it| !self.errors.has(&it.name) && it.watches.all().any(|watch| watch.informer.is_impaired()));
        self.errors.count() + impaired.len()
    }
}

fn gauge(value: usize) -> Gauge {
    let gauge = Gauge::default();
    gauge.set(value as i64);
    gauge
}
