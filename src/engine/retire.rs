//! Taking a removed rule's finalizer off its parents, so that they can still be deleted. Nothing else is touched.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;

use super::controller::Controllers;
use super::coverage::Coverage;
use super::leadership::{Leadership, Role};
use super::reload::Activity;
use super::rule_errors::RuleErrors;
use crate::cluster::{Backoff, Client, Item, Restart, Scope, Task};
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Request, Selector, Verb};
use crate::plan;
use crate::rule::Rule;

/// A file that is being saved or moved may be without its rule for a moment.
const GRACE: Duration = Duration::from_secs(5);
/// Its permissions may have gone with the rule, and then they will not return.
const FORBIDDEN_ATTEMPTS: u32 = 8;

/// A name under which a rule that is gone may have set its finalizer.
#[derive(PartialEq)]
pub struct Retiree {
    /// Of its parents.
    pub kind: Kind,
    pub name: String,
}

impl Retiree {
    pub fn is_succeeded_by(&self, rule: &Rule) -> bool {
        rule.succeeds(&self.name, &self.kind)
    }

    fn owns(&self, finalizer: &str) -> bool {
        plan::finalizer(&self.name) == finalizer
    }
}

pub struct Retirer {
    /// Writes only while this replica leads.
    pub client: Client,
    pub leadership: Leadership,
    pub coverage: Arc<Coverage>,
    pub controllers: Arc<Controllers>,
    pub errors: Arc<RuleErrors>,
    pub files: watch::Receiver<Activity>,
}

impl Retirer {
    /// Starts the task that releases a rule's parents. The caller drops it if the rule returns.
    pub fn spawn(self: &Arc<Self>, rule: Arc<Retiree>) -> Task {
        let (name, retirer) = (format!("retirement of {}", rule.name), self.clone());
        Task::supervised(name, Restart::OnPanic, move || retirer.clone().retire(rule.clone()), |_| {})
    }

    async fn retire(self: Arc<Self>, rule: Arc<Retiree>) {
        // It runs on for as long as its next version cannot work.
        while self.controllers.all().iter().any(|running| rule.is_succeeded_by(&running.operator.rule)) {
            tokio::time::sleep(GRACE).await;
        }
        tokio::time::sleep(GRACE).await;
        let (mut backoff, mut refusals) = (Backoff::up_to(Duration::from_secs(30)), 0);
        loop {
            self.leadership.until(Role::Leader).await;
            // The rule may be on its way back, in a file that is still being written.
            if self.files.clone().wait_for(|files| *files == Activity::AtRest).await.is_err() {
                return;
            }
            let Err(failure) = self.release_all(&rule).await else { return };
            refusals += u32::from(failure.kind == FailureKind::Forbidden);
            if failure.kind == FailureKind::KindMissing {
                return;
            } else if refusals == FORBIDDEN_ATTEMPTS {
                return self.errors.report(format!(
                    "the rule {} was removed, but its parents cannot be deleted until you remove its finalizer from them: {}",
                    rule.name, failure.message
                ));
            }
            backoff.wait().await;
        }
    }

    async fn release_all(&self, rule: &Retiree) -> Result<(), Failure> {
        let resource = &self.client.resource(&rule.kind).await?;
        let mut held = Vec::new();
        for scope in self.coverage.parents(resource, &Selector::default()) {
            let collect = |_, items: &[Item]| {
                let objects = items.iter().filter_map(Item::object);
                held.extend(objects.filter(|it| it.meta().finalizers.iter().any(|name| rule.owns(name))));
            };
            self.client.pages(&Scope { metadata_only: true, ..scope }, collect).await?;
        }
        let mut result = Ok(());
        for parent in held {
            let mut meta = parent.meta();
            meta.finalizers.retain(|finalizer| !rule.owns(finalizer));
            let patch = json!({"metadata": {"finalizers": meta.finalizers, "resourceVersion": meta.resource_version}});
            match self.client.send(Request { resource, name: &parent.name, verb: Verb::Patch(&patch) }).await {
                Ok(_) => tracing::info!(rule = rule.name, parent = %parent.name, "parent released"),
                Err(failure) => result = Err(failure),
            }
        }
        result
    }
}
