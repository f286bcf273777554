//! The informers that rules share. Each runs for as long as a rule or a parent holds it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::coverage::Coverage;
use super::queue::{Key, Queue};
use super::readers::Term;
use super::triggers::{Purpose, Triggers};
use crate::cluster::{Cache, Client, Index, Informer, Mode, Namespaces, Scope, parent_term};
use crate::object::{Failure, FailureKind, Name, Object, Projection, Request, Resource, Selector, Verb};
use crate::plan::{Propagation, Query};
use crate::rule::{Find, Lookup, Rule};

pub struct Watches {
    client: Client,
    coverage: Arc<Coverage>,
    queue: Arc<Queue>,
    running: Mutex<HashMap<Identity, Weak<Watch>>>,
}

/// What tells one watch from another. A rule that comes to read more fields thus gets a new watch, which lists first.
type Identity = (Purpose, Scope, Option<Arc<Projection>>);

/// An informer, with the triggers that its changes go to.
pub struct Watch {
    pub informer: Informer,
    triggers: Arc<Triggers>,
}

/// Keeps a watch running, and has its changes enqueue a reader, until this is dropped.
pub struct Subscription {
    pub watch: Arc<Watch>,
    term: Term,
    key: Key,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watch.triggers.remove_reader(&self.key, &self.term);
    }
}

impl Watches {
    pub fn new(client: Client, coverage: Arc<Coverage>, queue: Arc<Queue>) -> Watches {
        Watches { client, coverage, queue, running: Mutex::default() }
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// The watches of the parents that match a selector: one for each namespace that is served.
    pub fn of_parents(&self, resource: &Arc<Resource>, selector: &Selector) -> Vec<Arc<Watch>> {
        self.coverage
            .parents(resource, selector)
            .into_iter()
            .map(|scope| self.get((Purpose::Parents, scope, None)))
            .collect()
    }

    pub fn of_children(&self, resource: &Arc<Resource>, namespaces: Namespaces) -> Arc<Watch> {
        self.get((Purpose::Children, self.coverage.children(resource, namespaces), None))
    }

    pub fn of_lookup(&self, lookup: &Lookup, resource: &Arc<Resource>, namespaces: Namespaces) -> Arc<Watch> {
        let purpose = match lookup.find {
            Find::Name { .. } => Purpose::Named,
            Find::Selector { .. } => Purpose::Selected,
        };
        self.get((purpose, self.coverage.lookup(lookup, resource, namespaces), lookup.projection.clone()))
    }

    /// The watch for this, which is started if need be.
    fn get(&self, key: Identity) -> Arc<Watch> {
        let mut running = self.running.lock();
        if let Some(watch) = running.get(&key).and_then(Weak::upgrade) {
            return watch;
        }
        let (purpose, scope, projection) = key.clone();
        let (mode, index) = match purpose {
            Purpose::Parents => (Mode::Watch, Index::None),
            Purpose::Children => (Mode::Watch, Index::Parent),
            Purpose::Selected => (Mode::Watch, Index::Labels),
            Purpose::Named => (Mode::WatchUncached, Index::None),
        };
        let cache = Cache::new(index).projected(projection);
        let triggers = Arc::new(Triggers::new(purpose, scope.resource.kind.clone(), self.queue.clone()));
        let handler = triggers.clone();
        let informer = Informer::start(&self.client, scope, mode, cache, move |notice| handler.handle(notice));
        let watch = Arc::new(Watch { informer, triggers });
        running.retain(|_, other| other.strong_count() > 0);
        running.insert(key, Arc::downgrade(&watch));
        watch
    }
}

impl Watch {
    pub fn purpose(&self) -> Purpose {
        self.triggers.purpose()
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.informer.scope().resource
    }

    pub fn read<T>(&self, read: impl FnOnce(&Cache) -> T) -> T {
        read(&self.informer.cache().lock())
    }

    pub fn cached(&self, name: &Name) -> Option<Arc<Object>> {
        self.read(|cache| cache.get(name).map(Object::expanded))
    }

    /// Subscribes to what a query finds or, with none, to the whole watch.
    pub fn subscribe(self: &Arc<Self>, key: &Key, query: Option<&Query>) -> Subscription {
        Subscription { watch: self.clone(), term: self.triggers.add_reader(key, query), key: key.clone() }
    }

    /// One object of a [`Purpose::Named`] watch. The caller must have subscribed to it.
    pub async fn fetch(&self, client: &Client, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let get = async || match client.send(Request { resource: self.resource(), name, verb: Verb::Get }).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            reply => reply.map(|fetched| Some(fetched.object)),
        };
        self.triggers.fetch_cell(name).get_or_try_init(get).await.cloned()
    }

    /// How a parent is being deleted, if this watch saw that.
    pub fn propagation(&self, parent: &Name) -> Option<Propagation> {
        self.triggers.propagation(parent)
    }

    /// Takes in the reply to a write. A parent's deletion is left to the watch, since the events that a reply
    /// overtakes are dropped, and one of them tells how it was deleted.
    pub fn overlay(&self, object: &Arc<Object>) {
        let is_news = || self.cached(&object.name).is_none_or(|held| !held.meta().is_deleting());
        if self.purpose() != Purpose::Parents || !object.meta().is_deleting() || !is_news() {
            self.informer.overlay(object);
        }
    }
}

/// What these watches hold with the rule's stamp for this parent.
pub fn stamped<'a>(
    watches: impl Iterator<Item = &'a Arc<Watch>>,
    rule: &Rule,
    parent: &Name,
) -> Vec<(Arc<Resource>, Arc<Object>)> {
    let term = parent_term(&rule.watch.kind.name, parent.namespace(), parent.name());
    let mut found = Vec::new();
    for watch in watches.filter(|watch| watch.purpose() == Purpose::Children) {
        watch.read(|cache| found.extend(cache.filed(term, "").map(|it| (watch.resource().clone(), it.expanded()))));
    }
    found.retain(|(_, object)| object.meta().stamp().is_some_and(|it| rule.names().any(|name| name == it.rule)));
    found
}
