//! The kinds that a rule made children of and no longer names. They are watched for as long as any such child is left,
//! since a fault may have kept one out of its parent's record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::leadership::Leadership;
use super::watches::{Watch, Watches};
use crate::cluster::{Client, Health, Manner, Namespaces, Scope};
use crate::object::{Failure, FailureKind, Object};
use crate::plan::record::Record;
use crate::rule::footprint::ChildKind;
use crate::rule::{Reach, Rule};

const SWEEP: Duration = Duration::from_secs(5);
/// How long after a change of version or of leader a request from before may still make a child.
const STRAGGLERS: Duration = Duration::from_secs(120);
/// Whoever can edit a parent can edit its record, which must not start watches without end.
const MAX_RECORDED_KINDS: usize = 32;

pub struct FormerKinds {
    /// Every kind that the rule is known to have made, which is handed on to its next version.
    pub made: BTreeSet<ChildKind>,
    /// The former kinds of which the server has yet to say whether they may be listed.
    unsure: Mutex<Vec<ChildKind>>,
    watches: Mutex<Vec<Arc<Watch>>>,
}

impl FormerKinds {
    /// Watches those of `made` that are not the rule's, and waits for their first lists. A 403 does not hold it up,
    /// but is left for [`FormerKinds::sweep`] to confirm.
    pub async fn start(client: &Client, watches: &Watches, rule: &Rule, mut made: BTreeSet<ChildKind>) -> FormerKinds {
        let current = ChildKind::all_of(rule);
        let unsure = made.iter().filter(|kind| !current.iter().any(|it| it.same_as(kind))).cloned().collect();
        made.extend(current);
        let former = FormerKinds { made, unsure: Mutex::new(unsure), watches: Mutex::default() };
        former.watch_unsure(client, watches, Manner::Prompt).await;
        former
    }

    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.watches.lock().clone()
    }

    /// Ends each watch once it has nothing more to show, and returns after the last.
    pub async fn sweep(&self, client: &Client, watches: &Watches, rule: &Rule, leadership: &Leadership) {
        let mut leading_since = Instant::now();
        self.watch_unsure(client, watches, Manner::Persistent).await;
        while !(self.unsure.lock().is_empty() && self.watches.lock().is_empty()) {
            sleep(SWEEP).await;
            self.watch_unsure(client, watches, Manner::Persistent).await;
            if !leadership.is_leader() {
                leading_since = Instant::now();
            }
            self.watches.lock().retain(|watch| {
                let health = watch.informer.health().borrow().clone();
                is_of_use(&health, leading_since.elapsed(), || has_prunable(watch, rule))
            });
        }
    }

    async fn watch_unsure(&self, client: &Client, watches: &Watches, manner: Manner) {
        let kinds = self.unsure.lock().clone();
        for kind in kinds {
            match self.watch(client, watches, &kind, manner).await {
                Err(failure) if !is_final(&failure) => continue,
                Err(failure) if failure.kind == FailureKind::Forbidden && manner == Manner::Prompt => continue,
                Err(failure) => tracing::debug!(error = failure.message, "a former kind cannot be listed"),
                Ok(()) => {}
            }
            self.unsure.lock().retain(|other| *other != kind);
        }
    }

    /// Watches a kind wherever it may be listed, and fails if there is a place where it may not.
    async fn watch(&self, client: &Client, watches: &Watches, kind: &ChildKind, manner: Manner) -> Result<(), Failure> {
        let (target, coverage) = (kind.target(), watches.coverage());
        let resource = client.resource(&target.kind).await?;
        let (prober, mut result) = (client.in_manner(manner), Ok(()));
        for namespaces in coverage.namespaces(&resource, &target.reach, Namespaces::All) {
            // The right to it may have gone with the kind. A watch would call that a failure, and ask for ever.
            match prober.is_empty(&Scope { metadata_only: true, ..coverage.children(&resource, namespaces) }).await {
                Err(failure) if is_final(&failure) => {
                    result = Err(failure);
                    continue;
                }
                listed => listed?,
            };
            let watch = watches.of_children(&resource, namespaces);
            if !self.watches().iter().any(|held| Arc::ptr_eq(held, &watch)) {
                self.watches.lock().push(watch.clone());
            }
            // One that recovers enqueues the parents of all that it has.
            let _ = watch.informer.synced().await;
        }
        result
    }
}

/// The kinds in these parents' records.
pub fn recorded<'a>(rule: &Rule, parents: impl Iterator<Item = &'a Arc<Watch>>) -> BTreeSet<ChildKind> {
    let mut kinds = BTreeSet::new();
    for parent in parents.flat_map(|watch| watch.read(|cache| cache.all().cloned().collect::<Vec<_>>())) {
        let Some(Ok(record)) = Record::of(rule, &parent.to_json()) else { continue };
        kinds.extend(record.children.iter().map(|entry| ChildKind::new(&entry.kind(), &Reach::Anywhere)));
    }
    // A record does not say which namespace the rule named, so a kind that it still has is taken to be where it was.
    let is_plain =
        |text: &str| !text.contains("..") && text.chars().all(|it| it.is_alphanumeric() || "./-".contains(it));
    let is_former = |kind: &ChildKind| !rule.children().any(|(_, it)| it.target.kind.same_as(&kind.target().kind));
    kinds.into_iter().filter(|it| is_plain(&it.api_version) && is_former(it)).take(MAX_RECORDED_KINDS).collect()
}

fn is_final(failure: &Failure) -> bool {
    !matches!(failure.kind, FailureKind::Transient | FailureKind::Expired)
}

fn is_of_use(health: &Health, age: Duration, has_prunable: impl FnOnce() -> bool) -> bool {
    match health {
        Health::Pending => true,
        Health::Failed(failure) => !is_final(failure),
        Health::Synced => age < STRAGGLERS || has_prunable(),
    }
}

fn has_prunable(watch: &Watch, rule: &Rule) -> bool {
    let is_prunable = |object: Arc<Object>| {
        let meta = object.meta();
        let is_rules = meta.stamp().is_some_and(|stamp| rule.names().any(|name| name == stamp.rule));
        is_rules && !meta.is_retained(&watch.resource().kind)
    };
    watch.read(|cache| cache.all().map(Object::expanded).any(is_prunable))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_former_kind_is_watched_until_none_is_left_or_it_may_not_be_listed() {
        let failed = |kind| Health::Failed(Failure::new(kind, "no"));
        for (health, age, has_prunable, wanted) in [
            (Health::Synced, SWEEP, false, true),
            (Health::Synced, STRAGGLERS, true, true),
            (Health::Synced, STRAGGLERS, false, false),
            (Health::Pending, STRAGGLERS, false, true),
            (failed(FailureKind::Transient), STRAGGLERS, false, true),
            (failed(FailureKind::Forbidden), SWEEP, true, false),
            (failed(FailureKind::KindMissing), SWEEP, true, false),
        ] {
            assert_eq!(is_of_use(&health, age, || has_prunable), wanted, "{health:?} after {age:?}");
        }
    }
}
