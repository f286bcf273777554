//! Shared watches, and whom their changes wake. A watch runs for as long as a rule or a parent holds it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};

use super::Task;
use super::queue::{Key, Lane, Queue};
use super::readers::{Readers, Term};
use crate::cluster::{Cache, Client, Index, Scope, Shift, Signal};
use crate::object::{Failure, FailureKind, Name, Object, Request, Verb};
use crate::plan::{Cascade, Query};

/// Failures in a row that may pass, before anyone is told.
const PATIENCE: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// A change wakes the object itself, under each rule that reads the watch.
    Parents,
    /// A change wakes the parent that the stamp names.
    Children,
    /// A change wakes the parents whose selector it meets.
    Selected,
    /// Only metadata is watched, and nothing is listed. An object is fetched, and held, while a parent asks for it.
    Named,
}

pub struct Watches {
    client: Client,
    queue: Arc<Queue>,
    running: Mutex<HashMap<(Purpose, Scope), Weak<Watch>>>,
}

pub struct Watch {
    pub purpose: Purpose,
    pub scope: Scope,
    /// None until the first list has ended or failed.
    pub health: watch::Sender<Option<Result<(), Failure>>>,
    queue: Arc<Queue>,
    state: Mutex<State>,
    /// How parents are being deleted, of which no trace stays on them.
    cascades: Mutex<HashMap<Name, Cascade>>,
    _task: Task,
}

type Fetch = OnceCell<Option<Arc<Object>>>;

struct State {
    cache: Cache,
    readers: Readers,
    /// By the hash of the name's term. A change takes the cell away, so a fetch that it overtook is not kept.
    fetched: HashMap<u64, (Name, Arc<Fetch>)>,
    /// Whether there has been a whole list, so that the cache is of use through an outage.
    listed: bool,
    /// In a row.
    failures: u32,
}

/// A parent's claim to be woken by a watch, until this is dropped.
pub struct Interest {
    pub watch: Arc<Watch>,
    term: Term,
    key: Key,
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut state = self.watch.state.lock();
        state.readers.remove(&self.term, &self.key);
        if self.watch.purpose == Purpose::Named && state.readers.of(self.term.hash).next().is_none() {
            state.fetched.remove(&self.term.hash);
        }
    }
}

impl Watches {
    pub fn new(client: Client, queue: Arc<Queue>) -> Watches {
        Watches { client, queue, running: Mutex::default() }
    }

    /// The watch for this, which is started if need be.
    pub fn get(&self, purpose: Purpose, scope: Scope) -> Arc<Watch> {
        let (mut running, key) = (self.running.lock(), (purpose, scope));
        if let Some(watch) = running.get(&key).and_then(Weak::upgrade) {
            return watch;
        }
        let cache = Cache::new(match purpose {
            Purpose::Children => Index::Parent,
            Purpose::Selected => Index::Labels,
            Purpose::Parents | Purpose::Named => Index::None,
        });
        let (start, started) = tokio::sync::oneshot::channel::<Weak<Watch>>();
        let (client, scope) = (self.client.clone(), key.1.clone());
        let follow = async move {
            let Ok(watch) = started.await else { return };
            let hear = |signal: Signal| watch.upgrade().into_iter().for_each(|watch| watch.hear(&signal));
            client.follow(&scope, purpose != Purpose::Named, hear).await;
        };
        let (readers, fetched) = Default::default();
        let watch = Arc::new(Watch {
            purpose,
            scope: key.1.clone(),
            health: watch::Sender::new(None),
            queue: self.queue.clone(),
            state: Mutex::new(State { cache, readers, fetched, listed: false, failures: 0 }),
            cascades: Mutex::default(),
            _task: Task::spawn(follow),
        });
        let _ = start.send(Arc::downgrade(&watch));
        running.retain(|_, other| other.strong_count() > 0);
        running.insert(key, Arc::downgrade(&watch));
        watch
    }
}

impl Watch {
    /// Waits for the first list, and tells whether the watch can be relied on.
    pub async fn settled(&self) -> Result<(), Failure> {
        if let Some(health) = self.health.borrow().clone() {
            return health;
        }
        let mut health = self.health.subscribe();
        health.wait_for(Option::is_some).await.ok().and_then(|health| health.clone()).unwrap_or(Ok(()))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Cache) -> T) -> T {
        read(&self.state.lock().cache)
    }

    /// Registers an interest in what a query finds or, with none, in the whole watch.
    pub fn interest(self: &Arc<Self>, key: &Key, query: Option<&Query>) -> Interest {
        let readers = &mut self.state.lock().readers;
        let term = query.map_or(Term::EVERYTHING, |query| readers.term(query));
        readers.add(&term, key);
        Interest { watch: self.clone(), term, key: key.clone() }
    }

    /// One object of a [`Purpose::Named`] watch. The caller must hold an interest in it.
    pub async fn fetch(&self, client: &Client, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let cell = {
            let mut state = self.state.lock();
            let (owner, cell) =
                state.fetched.entry(Term::of_name(name).hash).or_insert_with(|| (name.clone(), Arc::default()));
            if owner == name { cell.clone() } else { Arc::default() }
        };
        let get = async || match client.send(Request { resource: &self.scope.resource, name, verb: Verb::Get }).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            reply => reply.map(|fetched| Some(fetched.object)),
        };
        cell.get_or_try_init(get).await.cloned()
    }

    pub fn cascade(&self, parent: &Name) -> Option<Cascade> {
        self.cascades.lock().get(parent).copied()
    }

    pub fn covers(&self, name: &Name) -> bool {
        self.scope.namespace.is_empty() || self.scope.namespace == name.namespace()
    }

    /// Takes in the reply to a write of this kind, so that the next plan need not wait for the watch.
    pub fn overlay(&self, object: &Arc<Object>) {
        let meta = object.meta();
        if self.covers(&object.name) && self.scope.selector.matches(|key| meta.label(key)) {
            let State { cache, readers, .. } = &mut *self.state.lock();
            cache.overlay(object, &mut |shift| self.tell(readers, &shift));
        }
    }

    fn hear(&self, signal: &Signal) {
        let state = &mut *self.state.lock();
        let State { cache, readers, fetched, .. } = state;
        match signal {
            _ if self.purpose != Purpose::Named => cache.absorb(signal, &mut |shift| self.tell(readers, &shift)),
            Signal::Changed(item) | Signal::Deleted(item) => {
                let term = Term::of_name(&item.name).hash;
                fetched.remove(&term);
                self.wake(readers.of(term), Lane::Event);
            }
            Signal::Listed if !fetched.is_empty() => {
                fetched.clear();
                self.wake(readers.all(), Lane::Backlog);
            }
            _ => {}
        }
        match signal {
            Signal::Listed | Signal::Watching => {
                if std::mem::take(&mut state.failures) >= PATIENCE {
                    tracing::info!(kind = self.scope.resource.kind.name, "watch restored");
                    self.queue.hurry();
                }
                state.listed = true;
                self.set_health(state, Ok(()));
            }
            Signal::Failed(failure) => self.fail(state, failure),
            _ => {}
        }
    }

    fn fail(&self, state: &mut State, failure: &Failure) {
        let before = state.failures;
        state.failures = before.saturating_add(if failure.kind == FailureKind::Transient { 1 } else { PATIENCE });
        if state.failures < PATIENCE {
            return;
        } else if before < PATIENCE {
            tracing::warn!(kind = self.scope.resource.kind.name, error = failure.message, "watch failed");
        }
        if failure.kind == FailureKind::KindMissing {
            state.listed = false;
            state.cache.clear(&mut |shift| self.tell(&state.readers, &shift));
        }
        // Through an outage the cache serves on, since every write carries a precondition.
        if !(state.listed && failure.kind == FailureKind::Transient) {
            self.set_health(state, Err(failure.clone()));
        }
    }

    fn set_health(&self, state: &State, health: Result<(), Failure>) {
        let was_ok = self.health.borrow().as_ref().map(Result::is_ok);
        let is_ok = health.is_ok();
        self.health.send_if_modified(|known| known.replace(health.clone()) != Some(health));
        if was_ok == Some(!is_ok) {
            if matches!(self.purpose, Purpose::Selected | Purpose::Named) {
                return self.wake(state.readers.all(), Lane::Backlog);
            }
            for new in state.cache.all() {
                self.tell(&state.readers, &Shift { old: None, new, gone: false, listed: true });
            }
        }
    }

    fn wake<'a>(&self, keys: impl Iterator<Item = &'a Key>, lane: Lane) {
        keys.for_each(|key| self.queue.wake(&key.rule, &key.parent, lane, 0));
    }

    fn tell(&self, readers: &Readers, shift: &Shift) {
        let lane = if shift.listed { Lane::Backlog } else { Lane::Event };
        let version = if shift.gone || shift.listed { 0 } else { shift.new.version };
        match self.purpose {
            Purpose::Parents => {
                let meta = shift.new.meta();
                if shift.gone || !meta.is_deleting() {
                    self.cascades.lock().remove(&shift.new.name);
                } else if let Some(cascade) = meta.finalizers.iter().find_map(|finalizer| Cascade::of(finalizer)) {
                    self.cascades.lock().insert(shift.new.name.clone(), cascade);
                }
                let is_edit = !shift.gone && shift.old.is_some_and(|old| !old.meta().same_intent(&meta));
                let lane = if is_edit { Lane::Edit } else { lane };
                readers.all().for_each(|key| self.queue.wake(&key.rule, &shift.new.name, lane, version));
            }
            Purpose::Children => {
                for object in shift.old.into_iter().chain([shift.new]) {
                    let meta = object.meta();
                    let Some(stamp) = meta.stamp() else { continue };
                    if shift.gone && self.scope.resource.kind.is("batch", "Job") {
                        self.queue.wake_bereaved(stamp.rule, &stamp.parent(), object);
                    } else {
                        self.queue.wake(stamp.rule, &stamp.parent(), lane, version);
                    }
                }
            }
            Purpose::Selected | Purpose::Named => {
                shift.old.into_iter().chain([shift.new]).for_each(|object| self.wake(readers.selecting(object), lane))
            }
        }
    }
}
