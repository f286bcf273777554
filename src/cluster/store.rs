//! An informer's state: its cache, whether that can be relied on, and what its handler is told of both.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::cache::{Cache, Shift};
use super::liveness::Pulse;
use super::reflector::Signal;
use super::task::Crash;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name, Object};

/// Transient failures in a row after which a watch counts as failing. Any other failure counts at once.
const FAILURE_THRESHOLD: u32 = 3;

/// How an informer fills its cache, and what it makes of failures.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// One list, and no watch.
    ListOnce,
    /// A list and a watch. It is synced only while the watch is open, so any failure shows at once.
    WatchStrictly,
    /// A list and a watch. Once it has listed, it stays synced through transient failures.
    Watch,
    /// Like [`Mode::Watch`], but nothing is listed or cached: the handler only learns which names changed.
    WatchUncached,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Health {
    /// The first list has neither ended nor failed.
    Pending,
    Synced,
    Failed(Failure),
}

/// What an informer tells its handler.
pub(crate) enum Notice<'a> {
    /// A cached object changed.
    Changed(Shift<'a>),
    /// An uncached object changed, or is gone.
    Invalidated(&'a Name),
    /// Any uncached object may have changed unseen.
    InvalidatedAll,
    /// The informer went from synced to failed, or back, so whoever read this cache must read it again.
    Resync(&'a Cache),
    /// It is still failed, for another reason.
    FailureChanged,
    /// The API server serves the watch again, after failures that were logged.
    Reconnected,
}

#[derive(Default)]
struct Progress {
    /// Whether the cache holds a whole list, and so is of use through an outage.
    has_listed: bool,
    /// Failures in a row, weighed as [`FAILURE_THRESHOLD`] says.
    failures: u32,
    /// The latest version that we wrote before a list began, which only a restored cluster's list can be behind.
    written_before_list: u64,
}

pub(super) struct Store {
    kind: Kind,
    mode: Mode,
    cache: Arc<Mutex<Cache>>,
    health: watch::Sender<Health>,
    progress: Mutex<Progress>,
    pulse: Pulse,
    /// Called with the cache locked.
    handler: Box<dyn Fn(Notice) + Send + Sync>,
}

impl Store {
    pub fn new(kind: Kind, mode: Mode, cache: Cache, handler: impl Fn(Notice) + Send + Sync + 'static) -> Store {
        let (cache, health) = (Arc::new(Mutex::new(cache)), watch::Sender::new(Health::Pending));
        Store {
            kind,
            mode,
            cache,
            health,
            progress: Mutex::default(),
            pulse: Pulse::default(),
            handler: Box::new(handler),
        }
    }

    pub fn cache(&self) -> &Arc<Mutex<Cache>> {
        &self.cache
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    pub fn pulse(&self) -> &Pulse {
        &self.pulse
    }

    /// Whether the watch keeps failing in a way that its health need not show.
    pub fn is_impaired(&self) -> bool {
        self.pulse.is_impaired()
            && !matches!(&*self.health.borrow(), Health::Failed(it) if it.kind != FailureKind::Transient)
    }

    /// Waits for the first list, and tells whether the cache can be relied on now.
    pub async fn synced(&self) -> Result<(), Failure> {
        loop {
            let mut changes = match &*self.health.borrow() {
                Health::Synced => return Ok(()),
                Health::Failed(failure) => return Err(failure.clone()),
                Health::Pending => self.health(),
            };
            // The sender is ours, so the channel is never closed.
            let _ = changes.changed().await;
        }
    }

    pub fn overlay(&self, object: &Arc<Object>) {
        self.pulse.wrote(object.version);
        self.cache.lock().overlay(object, &mut |shift| (self.handler)(Notice::Changed(shift)));
    }

    /// Takes in one signal of a list or a watch.
    pub fn absorb(&self, signal: &Signal) {
        let cache = &mut *self.cache.lock();
        match signal {
            Signal::Listing => {
                let written = &mut self.progress.lock().written_before_list;
                *written = self.pulse.take_written().max(*written);
            }
            Signal::Page(version, _) if *version < self.progress.lock().written_before_list => cache.rewind(),
            _ => {}
        }
        match (self.mode, signal) {
            (Mode::WatchUncached, Signal::Changed(item) | Signal::Deleted(item)) => {
                (self.handler)(Notice::Invalidated(&item.name))
            }
            (Mode::WatchUncached, Signal::Listed) => (self.handler)(Notice::InvalidatedAll),
            (Mode::WatchUncached, _) => {}
            _ => cache.absorb(signal, &mut |shift| (self.handler)(Notice::Changed(shift))),
        }
        match (self.mode, signal) {
            (Mode::WatchStrictly, Signal::Listed) => {}
            (_, Signal::Listed) => self.listed(cache),
            (_, Signal::Watching) => self.succeed(cache),
            (Mode::ListOnce | Mode::WatchStrictly, Signal::Failed(failure)) => {
                self.set_health(cache, Health::Failed((*failure).clone()))
            }
            (_, Signal::Failed(failure)) => self.fail(cache, failure),
            _ => {}
        }
    }

    /// Fails the informer until its next whole list, since a crash may have left the cache without an object.
    pub fn crashed(&self, crash: Crash) {
        *self.progress.lock() = Progress { failures: FAILURE_THRESHOLD, ..Progress::default() };
        let message = format!("the watch of {} {crash}, which is a bug in bylaw", self.kind);
        self.set_health(&self.cache.lock(), Health::Failed(Failure::new(FailureKind::Transient, message)));
    }

    /// A list makes the cache usable, but says nothing of the watch: its failures still count, and its refusal stands.
    fn listed(&self, cache: &Cache) {
        let mut progress = self.progress.lock();
        (progress.has_listed, progress.written_before_list) = (true, 0);
        if !matches!(&*self.health.borrow(), Health::Failed(failure) if failure.kind == FailureKind::Forbidden) {
            self.set_health(cache, Health::Synced);
        }
    }

    fn succeed(&self, cache: &Cache) {
        let before =
            std::mem::replace(&mut *self.progress.lock(), Progress { has_listed: true, ..Progress::default() });
        if before.failures >= FAILURE_THRESHOLD {
            tracing::info!(kind = self.kind.name, "watch restored");
            (self.handler)(Notice::Reconnected);
        }
        self.set_health(cache, Health::Synced);
    }

    fn fail(&self, cache: &mut Cache, failure: &Failure) {
        let progress = &mut *self.progress.lock();
        let (before, is_transient) = (progress.failures, failure.kind == FailureKind::Transient);
        progress.failures = before.saturating_add(if is_transient { 1 } else { FAILURE_THRESHOLD });
        if progress.failures < FAILURE_THRESHOLD {
            return;
        } else if before < FAILURE_THRESHOLD {
            tracing::warn!(kind = self.kind.name, error = failure.message, "watch failed");
        }
        if failure.kind == FailureKind::KindMissing {
            progress.has_listed = false;
            cache.clear(&mut |shift| (self.handler)(Notice::Changed(shift)));
        }
        // Through an outage the cache serves on, since every write carries a precondition.
        if !(progress.has_listed && is_transient) {
            self.set_health(cache, Health::Failed(failure.clone()));
        }
    }

    fn set_health(&self, cache: &Cache, health: Health) {
        if *self.health.borrow() == health {
            return;
        }
        match (self.health.send_replace(health.clone()), health) {
            (Health::Pending, _) => {}
            (Health::Failed(_), Health::Failed(_)) => (self.handler)(Notice::FailureChanged),
            _ => (self.handler)(Notice::Resync(cache)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::cache::Index;

    /// Whether the store is synced after each signal; none while it is pending.
    fn synced_after(mode: Mode, signals: &[&Signal]) -> Vec<Option<bool>> {
        let store = Store::new(Kind::new("v1", "Pod"), mode, Cache::new(Index::None), |_| {});
        let after = |signal: &&Signal| {
            store.absorb(signal);
            let health = store.health.borrow();
            (*health != Health::Pending).then(|| *health == Health::Synced)
        };
        signals.iter().map(after).collect()
    }

    #[test]
    fn a_watch_rides_out_an_outage_once_it_has_listed_but_not_a_refusal() {
        let failures = [FailureKind::Transient, FailureKind::Forbidden].map(|kind| Failure::new(kind, "no"));
        let [outage, refusal] = &failures.each_ref().map(Signal::Failed);
        assert_eq!(synced_after(Mode::Watch, &[outage, outage, outage]), [None, None, Some(false)]);
        let signals = [&Signal::Listed, outage, outage, outage, refusal, &Signal::Watching];
        assert_eq!(synced_after(Mode::Watch, &signals), [true, true, true, true, false, true].map(Some));
    }

    #[test]
    fn a_list_that_works_does_not_lift_the_refusal_of_a_watch() {
        let refusal = Failure::new(FailureKind::Forbidden, "no");
        let signals = [&Signal::Listed, &Signal::Failed(&refusal), &Signal::Listed, &Signal::Watching];
        assert_eq!(synced_after(Mode::Watch, &signals), [true, false, false, true].map(Some));
    }

    #[test]
    fn a_write_that_a_restore_undid_is_dropped_though_no_watch_had_echoed_it() {
        let store = Store::new(Kind::new("v1", "Pod"), Mode::Watch, Cache::new(Index::None), |_| {});
        let pod = Object::new(serde_json::json!({"metadata": {"name": "a", "resourceVersion": "9"}}));
        store.overlay(&pod);
        [Signal::Listing, Signal::Page(5, &[]), Signal::Listed].iter().for_each(|signal| store.absorb(signal));
        assert_eq!(store.cache.lock().get(&pod.name), None);
    }

    #[test]
    fn a_strict_watch_is_synced_only_while_it_is_open() {
        let outage = Failure::new(FailureKind::Transient, "no");
        let signals = [&Signal::Listed, &Signal::Watching, &Signal::Failed(&outage)];
        assert_eq!(synced_after(Mode::WatchStrictly, &signals), [None, Some(true), Some(false)]);
    }
}
