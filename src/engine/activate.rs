//! Bringing one version of a rule into service: its CRD, its watches, then its parents.
//!
//! Until that succeeds the rule's last version runs on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::time::{Instant, timeout};

use super::Engine;
use super::crds::CrdError;
use super::served::Served;
use crate::cluster::Backoff;
use crate::object::{Failure, FailureKind};
use crate::plan::Operator;

const MAX_DELAY: Duration = Duration::from_secs(15);
/// How often a standby looks whether the leader has written the CRD.
const STANDBY_POLL: Duration = Duration::from_secs(1);
/// Failures in a row that may pass, before they are reported.
const PATIENCE: u32 = 3;

pub struct Activation {
    pub engine: Arc<Engine>,
    pub operator: Arc<Operator>,
    pub hold_deletes_until: Option<Instant>,
    /// The engine is ready once every rule has dropped this.
    pub starting: Option<Arc<()>>,
}

impl Activation {
    /// Never ends, since the CRD may be deleted at any time.
    pub async fn run(mut self) {
        let (mut backoff, mut failures) = (Backoff::up_to(MAX_DELAY), 0);
        // A standby's watches, kept warm while it waits for the CRD.
        let mut _warm = None;
        loop {
            match self.activate().await {
                Ok(served) => {
                    (self.starting, _warm, failures) = (None, None, 0);
                    let began = Instant::now();
                    self.monitor(&served).await;
                    if began.elapsed() > MAX_DELAY {
                        backoff.reset();
                    }
                }
                Err(Refusal::Crd(CrdError::NotLeading)) => {
                    if let Ok(resource) = self.engine.client.resource(&self.operator.rule.watch.kind).await {
                        _warm = Some(Served::prepare(&self.engine, &self.operator, &resource).await);
                    }
                    if timeout(STANDBY_POLL, self.engine.until_leading(true)).await.is_err() {
                        self.starting = None;
                    }
                    continue;
                }
                Err(refusal) => {
                    failures += 1;
                    if failures >= PATIENCE || !refusal.may_pass() {
                        self.report(Some(refusal.to_string()));
                        self.starting = None;
                    }
                }
            }
            backoff.wait().await;
        }
    }

    async fn activate(&self) -> Result<Arc<Served>, Refusal> {
        let (engine, rule) = (&self.engine, &self.operator.rule);
        let record_in_status = match &rule.crd {
            Some(crd) if !engine.options.skip_crds => engine.ensure_crd(&rule.watch.kind, crd).await?,
            crd => crd.is_some(),
        };
        let resource = engine.client.resource(&rule.watch.kind).await?;
        let prepared = Served::prepare(engine, &self.operator, &resource).await;
        let mut served = Served { record_in_status, hold_deletes_until: self.hold_deletes_until, ..prepared };
        let earlier = engine.served.lock().get(&served.name).cloned();
        if let Some(earlier) = &earlier {
            served.ledger = earlier.ledger.clone();
        }
        let served = Arc::new(served);
        engine.served.lock().insert(served.name.clone(), served.clone());
        engine.queue.add_rule(&served.name, rule.names());
        served.start(engine);
        if earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier.operator, &self.operator)) {
            tracing::info!(rule = rule.name, file = %rule.place.source.path.display(), "rule loaded");
        }
        if rule.crd.is_some() {
            // Other rules may have children of this kind.
            engine.queue.hurry();
        }
        Ok(served)
    }

    /// Reports on the watches of the rule's parents, until their kind is gone.
    async fn monitor(&self, served: &Served) {
        let mut healths: Vec<_> = served.parents.iter().map(|parents| parents.watch.health.subscribe()).collect();
        let mut was_failing = false;
        loop {
            let failures = healths.iter_mut().filter_map(|health| health.borrow_and_update().clone()?.err());
            let failure = failures.last();
            if was_failing && failure.is_none() {
                served.start(&self.engine);
            }
            was_failing = failure.is_some();
            if failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::KindMissing) {
                return;
            }
            // The watch itself has logged what may pass.
            let lasting = failure.filter(|failure| failure.kind != FailureKind::Transient);
            self.report(lasting.map(|failure| Refusal::Parents(failure).to_string()));
            let _ = select_all(healths.iter_mut().map(|health| Box::pin(health.changed()))).await;
        }
    }

    fn report(&self, trouble: Option<String>) {
        let (rule, mut troubles) = (&self.operator.rule, self.engine.troubles.lock());
        let Some(trouble) = trouble else { return drop(troubles.remove(&rule.name)) };
        if troubles.insert(rule.name.clone(), trouble.clone()).as_ref() != Some(&trouble) {
            self.engine.rule_failed(format!("{}: {trouble}", rule.place));
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Crd(#[from] CrdError),
    #[error("cannot watch the parents: {0}")]
    Parents(#[from] Failure),
}

impl Refusal {
    fn may_pass(&self) -> bool {
        let (Refusal::Parents(failure) | Refusal::Crd(CrdError::Request(failure))) = self else { return false };
        matches!(failure.kind, FailureKind::Transient | FailureKind::Stale)
    }
}
