//! Taking a removed rule's finalizer off its parents, so that they can still be deleted. Nothing else is touched.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::Engine;
use crate::cluster::{Backoff, Item, Scope};
use crate::object::{Failure, FailureKind, Request, Selector, Verb};
use crate::plan;
use crate::rule::Rule;

/// A file that is being saved or moved may be without its rule for a moment.
const GRACE: Duration = Duration::from_secs(5);
/// Its permissions may have gone with the rule, and then they will not return.
const FORBIDDEN_ATTEMPTS: u32 = 8;

/// The caller ends this if the rule returns.
pub async fn retire(engine: Arc<Engine>, rule: Arc<Rule>) {
    tokio::time::sleep(GRACE).await;
    let (mut backoff, mut refusals) = (Backoff::up_to(Duration::from_secs(30)), 0);
    loop {
        engine.until_leading(true).await;
        let Err(failure) = release_all(&engine, &rule).await else { return };
        refusals += u32::from(failure.kind == FailureKind::Forbidden);
        if failure.kind == FailureKind::KindMissing {
            return;
        } else if refusals == FORBIDDEN_ATTEMPTS {
            return engine.rule_failed(format!(
                "the rule {} was removed, but its parents cannot be deleted until you remove its finalizer from them: {}",
                rule.name, failure.message
            ));
        }
        backoff.wait().await;
    }
}

async fn release_all(engine: &Engine, rule: &Rule) -> Result<(), Failure> {
    let resource = &engine.client.resource(&rule.watch.kind).await?;
    let mut held = Vec::new();
    for scope in engine.parent_scopes(resource, &Selector::default()) {
        let collect = |_, items: &[Item]| {
            let objects = items.iter().filter_map(Item::object);
            held.extend(objects.filter(|it| it.meta().finalizers.iter().any(|name| plan::is_held_by(rule, name))));
        };
        engine.client.pages(&Scope { metadata_only: true, ..scope }, collect).await?;
    }
    let mut result = Ok(());
    for parent in held {
        let mut meta = parent.meta();
        meta.finalizers.retain(|finalizer| !plan::is_held_by(rule, finalizer));
        let patch = json!({"metadata": {"finalizers": meta.finalizers, "resourceVersion": meta.resource_version}});
        match engine.client.send(Request { resource, name: &parent.name, verb: Verb::Patch(&patch) }).await {
            Ok(_) => tracing::info!(rule = rule.name, parent = %parent.name, "parent released"),
            Err(failure) => result = Err(failure),
        }
    }
    result
}
