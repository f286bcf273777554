//! One version of a rule as it runs: the watches that it holds, and what is kept of each parent.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Engine;
use super::queue::{Key, Lane};
use super::rollout::Gate;
use super::watches::{Interest, Purpose, Watch};
use crate::cluster::Scope;
use crate::object::stamp::RULE_LABEL;
use crate::object::{Name, Resource, Selector};
use crate::plan::{self, Memory, Operator, State};
use crate::rule::{Find, Lookup, Reach};

/// How many of a slow rule's parents are planned at once, each on a thread of its own.
const SLOW_THREADS: usize = 2;

pub struct Served {
    pub name: Arc<str>,
    pub operator: Arc<Operator>,
    pub record_in_status: bool,
    /// Until then nothing is deleted, since the rule's file may be half written.
    pub hold_deletes_until: Option<Instant>,
    /// One for each namespace that is served.
    pub parents: Vec<Interest>,
    /// Those of children and lookups that could be started beforehand.
    pub watches: Vec<Arc<Watch>>,
    /// Handed on to the rule's next version.
    pub ledger: Arc<Mutex<HashMap<Name, Slot>>>,
    pub gate: Mutex<Option<Gate>>,
    /// Until then its plans stay off the thread that all rules share.
    pub slow_until: Mutex<Option<Instant>>,
    pub slow_threads: Semaphore,
}

/// What is kept of a parent between plans.
#[derive(Default)]
pub struct Slot {
    pub state: State,
    pub memory: Option<Box<Memory>>,
    pub interests: Box<[Interest]>,
}

impl Engine {
    /// The namespaces to watch for objects that are in this one; empty stands for all, in both.
    pub(super) fn covering(&self, resource: &Resource, reach: &Reach, namespace: &str) -> Vec<String> {
        match reach {
            _ if !resource.namespaced => vec![String::new()],
            Reach::Namespace(named) => vec![named.clone()],
            _ if self.options.namespaces.is_empty() => vec![String::new()],
            _ if namespace.is_empty() => self.options.namespaces.clone(),
            _ => vec![namespace.into()],
        }
    }

    /// Where a rule's parents may be, whatever its selector.
    pub(super) fn parent_scopes(&self, resource: &Arc<Resource>, selector: &Selector) -> Vec<Scope> {
        let scope = Scope { selector: self.in_shard(selector.clone()), ..Scope::all(resource.clone()) };
        let namespaces = self.covering(resource, &Reach::Parent, "");
        namespaces.into_iter().map(|namespace| Scope { namespace, ..scope.clone() }).collect()
    }

    pub(super) fn child_watch(&self, resource: &Arc<Resource>, namespace: String) -> Arc<Watch> {
        let selector = self.in_shard(Selector::default().and_has(RULE_LABEL));
        self.watches.get(Purpose::Children, Scope { namespace, selector, ..Scope::all(resource.clone()) })
    }

    pub(super) fn lookup_watch(&self, lookup: &Lookup, resource: &Arc<Resource>, namespace: String) -> Arc<Watch> {
        let scope = Scope { namespace, ..Scope::all(resource.clone()) };
        match &lookup.find {
            Find::Name { name, .. } => {
                let name = name.as_str().map(String::from);
                self.watches.get(Purpose::Named, Scope { name, metadata_only: true, ..scope })
            }
            Find::Selector { common, .. } => {
                self.watches.get(Purpose::Selected, Scope { selector: common.clone(), ..scope })
            }
        }
    }
}

impl Served {
    /// Starts the rule's watches and waits for their first lists. What fails is left for each plan to report.
    pub async fn prepare(engine: &Engine, operator: &Arc<Operator>, resource: &Arc<Resource>) -> Served {
        let rule = &operator.rule;
        let key = Key { rule: rule.name.as_str().into(), parent: Name::default() };
        let scopes = engine.parent_scopes(resource, &rule.watch.selector).into_iter();
        let parents: Vec<_> =
            scopes.map(|scope| engine.watches.get(Purpose::Parents, scope).interest(&key, None)).collect();
        let mut watches: Vec<Arc<Watch>> = Vec::new();
        let children = rule.children().map(|(_, child)| (&child.target, None));
        let targets: Vec<_> = children.chain(rule.lookups().map(|(_, it)| (&it.target, Some(it)))).collect();
        for (target, lookup) in targets {
            let Ok(resource) = engine.client.resource(&target.kind).await else { continue };
            for namespace in engine.covering(&resource, &target.reach, "") {
                let watch = match lookup {
                    Some(lookup) => engine.lookup_watch(lookup, &resource, namespace),
                    None => engine.child_watch(&resource, namespace),
                };
                if !watches.iter().any(|held| Arc::ptr_eq(held, &watch)) {
                    watches.push(watch);
                }
            }
        }
        let all: Vec<_> = parents.iter().map(|parents| &parents.watch).chain(&watches).collect();
        join_all(all.iter().map(|watch| watch.settled())).await;
        Served {
            name: key.rule,
            operator: operator.clone(),
            record_in_status: false,
            hold_deletes_until: None,
            parents,
            watches,
            ledger: Arc::default(),
            gate: Mutex::new(None),
            slow_until: Mutex::new(None),
            slow_threads: Semaphore::new(SLOW_THREADS),
        }
    }

    /// Wakes every parent, and learns from their records how far a rollout has come.
    pub fn start(&self, engine: &Engine) {
        let mut gate = self.operator.rule.rollout.as_ref().map(Gate::new);
        let wake = |parent: &Name| engine.queue.wake(&self.name, parent, Lane::Backlog, 0);
        for parents in &self.parents {
            for parent in parents.watch.read(|cache| cache.all().cloned().collect::<Vec<_>>()) {
                if let Some(gate) = &mut gate {
                    gate.note(&parent.name, plan::turn(&self.operator, &parent.to_json()));
                }
                wake(&parent.name);
            }
        }
        *self.gate.lock() = gate;
        // Some of these may have left the selector, or the rule's new one.
        self.ledger.lock().keys().for_each(wake);
        if !self.operator.rule.watch.selector.is_empty() {
            wake(&Name::default());
        }
    }
}
