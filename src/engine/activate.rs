//! Bringing one version of a rule into service: its CRD, its watches, then its parents.
//!
//! Until that succeeds the rule's last version runs on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::time::{Instant, sleep, timeout};

use super::controller::{Controller, Controllers, RuleWatches};
use super::crds::{self, CrdError, CrdPolicy, RecordPlace, Served};
use super::former::{self, FormerKinds};
use super::leadership::{Leadership, Role};
use super::preflight::{Obstacle, Preflight, Stage};
use super::queue::Queue;
use super::readiness::Starting;
use super::rule_errors::RuleErrors;
use super::watches::Watches;
use crate::cluster::{Backoff, Client, Health, Restart, Task, delay_after};
use crate::object::{Failure, FailureKind};
use crate::plan::Operator;
use crate::rule::footprint::Trace;

const MAX_DELAY: Duration = Duration::from_secs(15);
/// How often a standby looks whether the leader has written the CRD.
const STANDBY_POLL: Duration = Duration::from_secs(1);
/// Transient failures in a row after which they are reported.
const FAILURE_THRESHOLD: u32 = 3;
/// How long a new version may wait unreported, since its permissions and kinds often come a moment after it.
const OBSTACLE_GRACE: Duration = Duration::from_secs(2);
const OBSTACLE_POLL: Duration = Duration::from_secs(5);

pub struct Activator {
    /// Writes only while this replica leads.
    pub client: Client,
    /// Stores nothing, and so needs no Lease.
    pub reviewer: Client,
    /// What the bundle's earlier versions may have left.
    pub inherited: Vec<Trace>,
    pub leadership: Leadership,
    pub crd_policy: CrdPolicy,
    pub watches: Arc<Watches>,
    pub queue: Arc<Queue>,
    pub controllers: Arc<Controllers>,
    pub errors: Arc<RuleErrors>,
}

impl Activator {
    /// Starts the task that activates a rule and keeps it active. It drops `starting` once the rule runs or has failed.
    pub fn spawn(
        self: &Arc<Self>,
        operator: Operator,
        hold_deletes_until: Option<Instant>,
        mut starting: Option<Starting>,
    ) -> Task {
        let (activator, errors) = (self.clone(), self.errors.clone());
        let (rule, operator) = (operator.rule.clone(), Arc::new(operator));
        Task::supervised(
            format!("activation of {}", rule.name),
            Restart::Always,
            move || activator.clone().keep_active(operator.clone(), hold_deletes_until, starting.take()),
            move |crash| errors.set(&rule, format!("the rule's activation {crash}, which is a bug in bylaw")),
        )
    }

    /// Never ends, since the CRD may be deleted at any time.
    async fn keep_active(
        self: Arc<Self>,
        operator: Arc<Operator>,
        hold_deletes_until: Option<Instant>,
        mut starting: Option<Starting>,
    ) {
        let (rule, mut backoff, mut failures) = (&operator.rule, Backoff::up_to(MAX_DELAY), 0);
        // The watches of a version that waits, for the leader to write the CRD or for an obstacle to go.
        let (mut warm, spawned) = (None, Instant::now());
        loop {
            match self.activate(&operator, hold_deletes_until, &mut warm).await {
                Ok(controller) => {
                    drop(starting.take());
                    (warm, failures) = (None, 0);
                    let began = Instant::now();
                    let sweep = async {
                        controller.former.sweep(&self.client, &self.watches, rule, &self.leadership).await;
                        std::future::pending().await
                    };
                    tokio::select! {
                        () = self.monitor(&controller) => {}
                        () = sweep => {}
                    }
                    if began.elapsed() > MAX_DELAY {
                        backoff.reset();
                    }
                }
                Err(ActivationError::Crd(CrdError::NotLeading)) => {
                    if let Ok(resource) = self.client.resource(&rule.watch.kind).await {
                        warm = Some(RuleWatches::start(&self.client, &self.watches, rule, Some(&resource)).await);
                    }
                    if timeout(STANDBY_POLL, self.leadership.until(Role::Leader)).await.is_err() {
                        drop(starting.take());
                    }
                    continue;
                }
                Err(ActivationError::Obstacle(obstacle)) => {
                    failures += 1;
                    if spawned.elapsed() >= OBSTACLE_GRACE {
                        self.errors.set(rule, obstacle.to_string());
                    }
                    sleep(delay_after(failures, OBSTACLE_POLL)).await;
                    continue;
                }
                Err(error) => {
                    failures += 1;
                    if failures >= FAILURE_THRESHOLD || !error.is_transient() {
                        self.errors.set(rule, error.to_string());
                        drop(starting.take());
                    }
                }
            }
            backoff.wait().await;
        }
    }

    async fn activate(
        &self,
        operator: &Arc<Operator>,
        hold_deletes_until: Option<Instant>,
        warm: &mut Option<RuleWatches>,
    ) -> Result<Arc<Controller>, ActivationError> {
        let rule = &operator.rule;
        let earlier = rule.names().find_map(|name| self.controllers.get(name));
        let running = earlier.as_deref().filter(|earlier| !Arc::ptr_eq(&earlier.operator, operator));
        let (reviewer, watches, queue) = (&self.reviewer, &*self.watches, &*self.queue);
        let preflight = running.map(|running| Preflight { reviewer, watches, queue, running, next: operator });
        let mut is_checked = false;
        if let Some(preflight) = &preflight {
            let resource = match self.client.resource(&rule.watch.kind).await {
                Err(failure) if failure.kind == FailureKind::KindMissing => None,
                resource => Some(resource?),
            };
            let started = warm.insert(RuleWatches::start(&self.client, watches, rule, resource.as_ref()).await);
            is_checked = resource.is_some();
            preflight.check(started, if is_checked { Stage::Final } else { Stage::BeforeOwnKind }).await?;
        }
        let Served { record_place, mut made, owes_annotations } = match (&rule.crd, self.crd_policy) {
            (Some(crd), CrdPolicy::Install) => crds::ensure(&self.client, &self.leadership, rule, crd).await?,
            (Some(_), CrdPolicy::Skip) => Served::without_crd(RecordPlace::Unknown),
            (None, _) => Served::without_crd(RecordPlace::Annotation),
        };
        let resource = self.client.resource(&rule.watch.kind).await?;
        let started = RuleWatches::start(&self.client, watches, rule, Some(&resource)).await;
        if let Some(preflight) = preflight.filter(|_| !is_checked)
            && let Err(obstacle) = preflight.check(&started, Stage::Final).await
        {
            *warm = Some(started);
            return Err(obstacle.into());
        }

        let same_parents =
            earlier.as_ref().filter(|earlier| earlier.operator.rule.watch.kind.same_as(&rule.watch.kind));
        match same_parents {
            Some(earlier) => made.extend(earlier.former.made.iter().cloned()),
            None if made.is_empty() => made = former::recorded(rule, started.of_parents()),
            None => {}
        }
        let inherited = self.inherited.iter().filter(|trace| trace.is_inherited_by(rule));
        made.extend(inherited.filter_map(Trace::children).cloned());
        let former = FormerKinds::start(&self.client, watches, rule, made).await;
        let continued = same_parents.filter(|earlier| *earlier.name == rule.name);
        for name in rule.names().filter(|name| continued.is_none_or(|earlier| *earlier.name != **name)) {
            self.controllers.stop(name);
        }
        let parents = continued.map(|earlier| earlier.parents.clone()).unwrap_or_default();
        let queue = self.queue.clone();
        let controller = Arc::new(Controller::new(
            operator.clone(),
            record_place,
            hold_deletes_until,
            started,
            former,
            parents,
            queue,
        ));
        if !owes_annotations {
            let _ = controller.annotated.set(());
        }
        self.controllers.start(&controller);
        if earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier.operator, operator)) {
            tracing::info!(rule = rule.name, file = %rule.place.source.path.display(), "rule loaded");
        }
        if rule.crd.is_some() {
            // Other rules may have children of this kind.
            self.queue.hurry();
        }
        Ok(controller)
    }

    /// Reports on the watches of the rule's parents, until their kind is gone.
    async fn monitor(&self, controller: &Controller) {
        let rule = &controller.operator.rule;
        let mut healths: Vec<_> = controller.watches.of_parents().map(|watch| watch.informer.health()).collect();
        let mut was_failing = false;
        loop {
            let failures = healths.iter_mut().filter_map(|health| match &*health.borrow_and_update() {
                Health::Failed(failure) => Some(failure.clone()),
                Health::Pending | Health::Synced => None,
            });
            let failure = failures.last();
            if was_failing && failure.is_none() {
                controller.resync();
            }
            was_failing = failure.is_some();
            match failure {
                Some(failure) if failure.kind == FailureKind::KindMissing => return,
                // The informer itself logs what is transient.
                Some(failure) if failure.kind != FailureKind::Transient => {
                    self.errors.set(rule, ActivationError::Parents(failure).to_string())
                }
                _ => self.errors.clear(rule),
            }
            let _ = select_all(healths.iter_mut().map(|health| Box::pin(health.changed()))).await;
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ActivationError {
    #[error(transparent)]
    Crd(#[from] CrdError),
    #[error(transparent)]
    Obstacle(#[from] Obstacle),
    #[error("cannot watch the parents: {0}")]
    Parents(#[from] Failure),
}

impl ActivationError {
    fn is_transient(&self) -> bool {
        let (Self::Parents(failure) | Self::Crd(CrdError::Request(failure))) = self else { return false };
        matches!(failure.kind, FailureKind::Transient | FailureKind::Stale)
    }
}
