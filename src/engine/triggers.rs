//! An informer's event handler: it maps each change to the parents that must be reconciled, and enqueues them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::queue::{Cause, Key, Lane, Queue};
use super::readers::{Readers, Term};
use crate::cluster::{Cache, Notice, Shift};
use crate::kinds::{Health, Kind};
use crate::object::{Name, Object};
use crate::plan::{Cascade, Propagation, Query};

/// What a watch is for, which decides whom its changes enqueue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// A change enqueues the object itself, under each rule that reads the watch.
    Parents,
    /// A change enqueues the parent that the stamp names.
    Children,
    /// A change enqueues the parents whose selector it meets.
    Selected,
    /// Only metadata is watched, and nothing is listed. An object is fetched, and held, while a parent asks for it.
    Named,
}

/// An object of a [`Purpose::Named`] watch, or its absence, once it has been fetched.
pub type Fetch = OnceCell<Option<Arc<Object>>>;

pub struct Triggers {
    purpose: Purpose,
    kind: Kind,
    queue: Arc<Queue>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    readers: Readers,
    /// By the hash of the name's term. A change takes the cell away, so a fetch that it overtook is not kept.
    fetched: HashMap<u64, (Name, Arc<Fetch>)>,
    /// How parents are being deleted, of which no trace stays on them.
    propagations: HashMap<Name, Propagation>,
}

impl Triggers {
    pub fn new(purpose: Purpose, kind: Kind, queue: Arc<Queue>) -> Triggers {
        Triggers { purpose, kind, queue, state: Mutex::default() }
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Registers a reader of what a query finds or, with none, of the whole watch.
    pub fn add_reader(&self, key: &Key, query: Option<&Query>) -> Term {
        let readers = &mut self.state.lock().readers;
        let term = query.map_or(Term::EVERYTHING, |query| readers.term(query));
        readers.add(&term, key);
        term
    }

    pub fn remove_reader(&self, key: &Key, term: &Term) {
        let mut state = self.state.lock();
        state.readers.remove(term, key);
        if self.purpose == Purpose::Named && state.readers.of(term.hash).next().is_none() {
            state.fetched.remove(&term.hash);
        }
    }

    /// The cell that holds a named object until it changes.
    pub fn fetch_cell(&self, name: &Name) -> Arc<Fetch> {
        let mut state = self.state.lock();
        let (owner, cell) =
            state.fetched.entry(Term::of_name(name).hash).or_insert_with(|| (name.clone(), Arc::default()));
        if owner == name { cell.clone() } else { Arc::default() }
    }

    /// How a parent is being deleted, if the watch saw that.
    pub fn propagation(&self, parent: &Name) -> Option<Propagation> {
        self.state.lock().propagations.get(parent).copied()
    }

    pub fn handle(&self, notice: Notice) {
        let state = &mut *self.state.lock();
        match notice {
            Notice::Changed(shift) => self.changed(state, &shift),
            Notice::Invalidated(name) => {
                let term = Term::of_name(name).hash;
                state.fetched.remove(&term);
                self.enqueue(state.readers.of(term), Lane::Event);
            }
            Notice::InvalidatedAll if !state.fetched.is_empty() => {
                state.fetched.clear();
                self.enqueue(state.readers.all(), Lane::Backlog);
            }
            Notice::Resync(cache) => self.resync(state, cache),
            Notice::Reconnected => self.queue.hurry(),
            Notice::InvalidatedAll | Notice::FailureChanged => {}
        }
    }

    fn resync(&self, state: &mut State, cache: &Cache) {
        match self.purpose {
            Purpose::Selected | Purpose::Named => self.enqueue(state.readers.all(), Lane::Backlog),
            Purpose::Parents | Purpose::Children => {
                for object in cache.all() {
                    self.changed(state, &Shift { old: None, new: &object.expanded(), gone: false, listed: true });
                }
            }
        }
    }

    fn enqueue<'a>(&self, keys: impl Iterator<Item = &'a Key>, lane: Lane) {
        keys.for_each(|key| self.queue.enqueue(&key.rule, key.subject.clone(), lane, Cause::Other));
    }

    fn changed(&self, state: &mut State, shift: &Shift) {
        let lane = if shift.listed { Lane::Backlog } else { Lane::Event };
        let cause = if shift.gone || shift.listed { Cause::Other } else { Cause::write_of(shift.new) };
        let old_and_new = shift.old.into_iter().chain([shift.new]);
        match self.purpose {
            Purpose::Parents => {
                let (name, meta) = (&shift.new.name, shift.new.meta());
                if shift.gone || !meta.is_deleting() {
                    state.propagations.remove(name);
                } else {
                    note_deletion(&mut state.propagations, shift);
                }
                let is_edit = !shift.gone && shift.old.is_some_and(|old| !old.meta().same_intent(&meta));
                let lane = if is_edit { Lane::Edit } else { lane };
                state.readers.all().for_each(|key| self.queue.enqueue(&key.rule, name.clone(), lane, cause.clone()));
            }
            Purpose::Children => {
                // Of a Job that only a list found gone, the last that was seen need not be its end.
                let is_last_seen = shift.old.is_some_and(|old| Arc::ptr_eq(old, shift.new));
                let is_update = shift.old.is_some() && cause != Cause::Other;
                let cause = if is_update { Cause::Update(shift.new.clone()) } else { cause };
                for object in old_and_new {
                    let meta = object.meta();
                    let Some(stamp) = meta.stamp() else { continue };
                    let may_have_gone_on =
                        is_last_seen && !meta.is_deleting() && matches!(object.health, Health::Progressing(_));
                    if shift.gone && self.kind.is("batch", "Job") && !may_have_gone_on {
                        self.queue.enqueue_with_deleted(stamp.rule, stamp.parent(), object);
                    } else {
                        self.queue.enqueue(stamp.rule, stamp.parent(), lane, cause.clone());
                    }
                }
            }
            Purpose::Selected | Purpose::Named => {
                old_and_new.for_each(|object| self.enqueue(state.readers.selecting(object), lane))
            }
        }
    }
}

/// Only the event that begins a deletion is sure to show the garbage collector's finalizer, if there is to be one.
fn note_deletion(propagations: &mut HashMap<Name, Propagation>, Shift { old, new, listed, .. }: &Shift) {
    let (old, meta) = (old.map(|old| old.meta()), new.meta());
    let is_another = old.as_ref().is_some_and(|old| old.uid != meta.uid);
    if is_another {
        propagations.remove(&new.name);
    }
    let begins = !listed && !is_another && old.is_some_and(|old| !old.is_deleting());
    let cascade = meta.finalizers.iter().find_map(|finalizer| Cascade::of(finalizer));
    let propagation = cascade.map(Propagation::from).or(begins.then_some(Propagation::Background));
    propagations.extend(propagation.map(|it| (new.name.clone(), it)));
}
