//! A controller, which is one version of a rule as it runs, and the set of those that are running.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::crds::RecordPlace;
use super::former::FormerKinds;
use super::offload::Offload;
use super::parents::Parents;
use super::queue::{Cause, Key, Lane, Queue, Subject};
use super::record_place::Records;
use super::rollout::{Batches, Progress};
use super::watches::{Subscription, Watch, Watches};
use crate::cluster::{Client, Namespaces};
use crate::object::{Name, Resource};
use crate::plan::{self, Operator, Turn};
use crate::rule::Rule;

/// The watches that a rule holds for as long as it runs.
pub struct RuleWatches {
    /// One for each namespace that is served.
    parents: Vec<Subscription>,
    /// Those of children and lookups that can be started before any parent is known.
    dependencies: Vec<Arc<Watch>>,
}

impl RuleWatches {
    /// Starts the watches and waits for their first lists. What fails is left for each reconcile to report.
    /// `resource` is that of the parents, if their kind is served.
    pub async fn start(
        client: &Client,
        watches: &Watches,
        rule: &Rule,
        resource: Option<&Arc<Resource>>,
    ) -> RuleWatches {
        let key = Key { rule: rule.name.as_str().into(), subject: Subject::Rule };
        let parents = resource.map(|it| watches.of_parents(it, &rule.watch.selector)).unwrap_or_default();
        let parents = parents.iter().map(|watch| watch.subscribe(&key, None)).collect();
        let mut dependencies: Vec<Arc<Watch>> = Vec::new();
        let children = rule.children().map(|(_, child)| (&child.target, None));
        let targets: Vec<_> = children.chain(rule.all_lookups().map(|it| (&it.target, Some(it)))).collect();
        for (target, lookup) in targets {
            let Ok(resource) = client.resource(&target.kind).await else { continue };
            for namespaces in watches.coverage().namespaces(&resource, &target.reach, Namespaces::All) {
                let watch = match lookup {
                    Some(lookup) => watches.of_lookup(lookup, &resource, namespaces),
                    None => watches.of_children(&resource, namespaces),
                };
                if !dependencies.iter().any(|held| Arc::ptr_eq(held, &watch)) {
                    dependencies.push(watch);
                }
            }
        }
        let started = RuleWatches { parents, dependencies };
        join_all(started.all().map(|watch| watch.informer.synced()).collect::<Vec<_>>()).await;
        started
    }

    pub fn of_parents(&self) -> impl Iterator<Item = &Arc<Watch>> {
        self.parents.iter().map(|subscription| &subscription.watch)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Watch>> {
        self.dependencies.iter().chain(self.of_parents())
    }
}

pub struct Controller {
    pub name: Arc<str>,
    pub operator: Arc<Operator>,
    pub record_place: RecordPlace,
    pub records: Records,
    /// Empty while the CRD's annotations are owed. No parent is planned before they have been tried.
    pub annotated: OnceCell<()>,
    /// Until then nothing is deleted, since the rule's file may be half written.
    pub hold_deletes_until: Option<Instant>,
    pub watches: RuleWatches,
    pub former: FormerKinds,
    /// Handed on to the rule's next version.
    pub parents: Arc<Parents>,
    pub offload: Arc<Offload>,
    queue: Arc<Queue>,
    /// None for a rule without `rollout`.
    rollout: Mutex<Option<Batches>>,
}

impl Controller {
    pub fn new(
        operator: Arc<Operator>,
        record_place: RecordPlace,
        hold_deletes_until: Option<Instant>,
        watches: RuleWatches,
        former: FormerKinds,
        parents: Arc<Parents>,
        queue: Arc<Queue>,
    ) -> Controller {
        let (name, offload, rollout) = (operator.rule.name.as_str().into(), Arc::new(Offload::new()), Mutex::new(None));
        let records = Records::new(record_place);
        Controller {
            name,
            operator,
            record_place,
            records,
            annotated: OnceCell::new(),
            hold_deletes_until,
            watches,
            former,
            parents,
            offload,
            queue,
            rollout,
        }
    }

    pub fn enqueue(&self, subject: impl Into<Subject>, lane: Lane) {
        self.queue.enqueue(&self.name, subject, lane, Cause::Other);
    }

    /// Enqueues every parent, and learns from their records how far a rollout has come.
    pub fn resync(&self) {
        let mut rollout = self.operator.rule.rollout.as_ref().map(Batches::new);
        for watch in self.watches.of_parents() {
            for parent in watch.read(|cache| cache.all().cloned().collect::<Vec<_>>()) {
                if let Some(batches) = &mut rollout {
                    batches.note(&parent.name, plan::turn(&self.operator, &parent.to_json()));
                }
                self.enqueue(parent.name.clone(), Lane::Backlog);
            }
        }
        *self.rollout.lock() = rollout;
        // Some of these may have left the selector, or the rule's new one.
        self.parents.names().into_iter().for_each(|parent| self.enqueue(parent, Lane::Backlog));
        if !self.operator.rule.watch.selector.is_empty() {
            self.enqueue(Subject::Rule, Lane::Backlog);
        }
    }

    /// Whether a parent may take the rule's change now; if so, it counts towards the rollout's batch.
    pub fn admit(&self, parent: &Name) -> bool {
        self.rollout.lock().as_mut().is_none_or(|batches| batches.admit(parent, Timestamp::now()))
    }

    /// Notes where a parent stands in the rollout, and enqueues those for which that makes room.
    pub fn advance_rollout(&self, parent: &Name, standing: Turn) {
        if let Some(batches) = &mut *self.rollout.lock() {
            batches.note(parent, standing);
            batches.invite(Timestamp::now()).into_iter().for_each(|next| self.enqueue(next, Lane::Event));
        }
    }

    pub fn rollout_progress(&self) -> Option<Progress> {
        self.rollout.lock().as_ref().map(|batches| batches.progress(Timestamp::now()))
    }
}

/// The running controllers, by their rules' names. The queue takes work for just these rules.
pub struct Controllers {
    by_name: Mutex<BTreeMap<Arc<str>, Arc<Controller>>>,
    queue: Arc<Queue>,
}

impl Controllers {
    pub fn new(queue: Arc<Queue>) -> Controllers {
        Controllers { by_name: Mutex::default(), queue }
    }

    pub fn get(&self, rule: &str) -> Option<Arc<Controller>> {
        self.by_name.lock().get(rule).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Controller>> {
        self.by_name.lock().values().cloned().collect()
    }

    /// Puts a controller in the place of its rule's last, and enqueues its parents.
    pub fn start(&self, controller: &Arc<Controller>) {
        self.by_name.lock().insert(controller.name.clone(), controller.clone());
        self.queue.add_rule(&controller.name, controller.operator.rule.names());
        controller.resync();
    }

    pub fn stop(&self, rule: &str) {
        self.queue.remove_rule(rule);
        self.by_name.lock().remove(rule);
    }
}
