//! The objects of one scope as last seen, from a watch and from the replies to our own writes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use super::list::Item;
use super::reflector::Signal;
use super::scope::Namespaces;
use crate::object::{Compressor, Name, Object, Projection, Selector};

/// What objects can be found by, besides their names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Index {
    None,
    Labels,
    /// The parent that their stamp names.
    Parent,
}

/// How one object changed.
pub struct Shift<'a> {
    pub old: Option<&'a Arc<Object>>,
    /// As it is now; or, if it is gone, as it was last.
    pub new: &'a Arc<Object>,
    pub gone: bool,
    /// Whether a list found it so.
    pub listed: bool,
}

/// How an object reached the cache.
#[derive(Clone, Copy, PartialEq)]
enum Via {
    List,
    /// A watch event, or the reply to a write.
    Change,
}

pub struct Cache {
    /// Compressed.
    objects: BTreeMap<Name, Arc<Object>>,
    compressor: Compressor,
    index: Index,
    /// The fields that are held, if not all are. A change of no other is told.
    projection: Option<Arc<Projection>>,
    /// Hashes stand for what is indexed, so what is found by one must still be checked.
    terms: BTreeSet<(u64, Name)>,
    /// The version up to which every change has been seen. A newer object came as a write's reply.
    seen: u64,
    /// The names in the list that is coming in.
    listed: HashSet<Name>,
    /// Whether the cluster has gone back in time, as one restored from a backup has. Until a list is whole, what is
    /// held stays, lest a reader take part of the list for all; but none of it counts as newer.
    rewound: bool,
}

/// A hash to file something under.
pub fn term(of: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(of)
}

/// What [`Index::Parent`] files a child under.
pub fn parent_term(kind: &str, namespace: &str, name: &str) -> u64 {
    term((kind, namespace, name))
}

impl Cache {
    pub fn new(index: Index) -> Cache {
        Cache {
            objects: BTreeMap::new(),
            compressor: Compressor::default(),
            index,
            projection: None,
            terms: BTreeSet::new(),
            seen: 0,
            listed: HashSet::new(),
            rewound: false,
        }
    }

    pub(crate) fn projected(self, projection: Option<Arc<Projection>>) -> Cache {
        Cache { projection, ..self }
    }

    pub fn get(&self, name: &Name) -> Option<&Arc<Object>> {
        self.objects.get(name)
    }

    /// Every object, in name order.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The objects filed under a term, in one namespace or, if that is empty, in all.
    pub fn filed<'a>(&'a self, term: u64, namespace: &'a str) -> impl Iterator<Item = &'a Arc<Object>> {
        let from = self.terms.range((term, Name::new(namespace, ""))..);
        let names = from.take_while(move |(found, name)| *found == term && is_in(name, namespace));
        names.filter_map(|(_, name)| self.objects.get(name))
    }

    /// The objects that match, in one namespace or, if that is empty, in all. It needs [`Index::Labels`].
    pub fn select(&self, namespace: &str, selector: &Selector) -> Vec<Arc<Object>> {
        let matches = |object: &Arc<Object>| {
            let meta = object.meta();
            selector.matches(|key| meta.label(key))
        };
        let mut runs: Vec<_> =
            selector.equalities().map(term).map(|label| (label, self.filed(label, namespace))).collect();
        while !runs.is_empty() {
            // In step, so that finding the rarest label costs no more than its objects do.
            if let Some(rarest) = runs.iter_mut().find_map(|(label, run)| run.next().is_none().then_some(*label)) {
                return self.filed(rarest, namespace).map(Object::expanded).filter(matches).collect();
            }
        }
        let from = self.objects.range(Name::new(namespace, "")..).map(|(_, object)| object);
        from.take_while(|object| is_in(&object.name, namespace)).map(Object::expanded).filter(matches).collect()
    }

    /// Takes in what a watch says, and tells what that changed.
    pub fn absorb(&mut self, signal: &Signal, tell: &mut dyn FnMut(Shift)) {
        match *signal {
            Signal::Listing => self.listed.clear(),
            Signal::Page(version, items) => {
                // A list without a version cannot be behind anything that is held.
                self.rewound |= version < self.seen || version == 0;
                self.seen = version;
                items.iter().for_each(|item| self.absorb_listed(item, tell));
            }
            Signal::Listed => {
                let listed = std::mem::take(&mut self.listed);
                let vanished = self.all().filter(|it| !self.is_ahead(it) && !listed.contains(&it.name));
                vanished.cloned().collect::<Vec<_>>().iter().for_each(|object| self.remove(object, tell));
                self.rewound = false;
            }
            Signal::Changed(item) => {
                self.seen = item.version;
                if self.get(&item.name).is_none_or(|held| held.version < item.version || item.version == 0) {
                    self.put_item(item, Via::Change, tell);
                }
            }
            Signal::Deleted(item) => {
                self.seen = item.version;
                if let Some(held) = self.get(&item.name).filter(|held| held.version <= item.version) {
                    self.remove(&item.projected(self.projection.as_deref()).unwrap_or_else(|| held.clone()), tell);
                }
            }
            Signal::Watching | Signal::Failed(_) => {}
        }
    }

    /// Lets the list that is coming in replace all that is held, whatever its versions.
    pub(super) fn rewind(&mut self) {
        self.rewound = true;
    }

    fn is_ahead(&self, held: &Object) -> bool {
        held.version > self.seen && !self.rewound
    }

    fn absorb_listed(&mut self, item: &Item, tell: &mut dyn FnMut(Shift)) {
        // Even at the same version it may read differently, since its CRD's schema may have changed.
        if self.get(&item.name).is_none_or(|held| !self.is_ahead(held)) {
            self.put_item(item, Via::List, tell);
        }
        self.listed.extend(self.objects.get_key_value(&item.name).map(|(name, _)| name.clone()));
    }

    fn put_item(&mut self, item: &Item, via: Via, tell: &mut dyn FnMut(Shift)) {
        let Some(object) = item.projected(self.projection.as_deref()) else {
            return self.get(&item.name).cloned().into_iter().for_each(|held| self.remove(&held, tell));
        };
        match self.get(&item.name) {
            // Its version must still be kept up.
            Some(held) if self.reads_the_same(held, &object) => self.hold(&object),
            Some(held) if *held == object => {}
            _ => self.put(object, via, tell),
        }
    }

    fn reads_the_same(&self, old: &Arc<Object>, new: &Object) -> bool {
        self.projection.as_ref().is_some_and(|projection| {
            old.expanded().text() == new.text()
                && (!projection.reads_health || old.health.is_ready() == new.health.is_ready())
        })
    }

    /// Takes in the reply to a write, unless the watch has got there first: it may have seen a deletion since.
    pub fn overlay(&mut self, object: &Arc<Object>, tell: &mut dyn FnMut(Shift)) {
        if object.version > self.seen && self.get(&object.name).is_none_or(|held| held.version < object.version) {
            self.put(object.clone(), Via::Change, tell);
        }
    }

    pub fn clear(&mut self, tell: &mut dyn FnMut(Shift)) {
        self.all().cloned().collect::<Vec<_>>().iter().for_each(|object| self.remove(object, tell));
    }

    fn put(&mut self, object: Arc<Object>, via: Via, tell: &mut dyn FnMut(Shift)) {
        let old = self.take(&object.name);
        for term in self.terms_of(&object) {
            self.terms.insert((term, object.name.clone()));
        }
        tell(Shift { old: old.as_ref(), new: &object, gone: false, listed: via == Via::List });
        self.hold(&object);
    }

    fn hold(&mut self, object: &Arc<Object>) {
        self.objects.insert(object.name.clone(), object.compressed(&mut self.compressor));
    }

    /// Where `last` is what was held, it is told as one object that is both old and new.
    fn remove(&mut self, last: &Arc<Object>, tell: &mut dyn FnMut(Shift)) {
        let is_held = self.get(&last.name).is_some_and(|held| Arc::ptr_eq(held, last));
        let old = self.take(&last.name);
        tell(Shift {
            old: old.as_ref(),
            new: old.as_ref().filter(|_| is_held).unwrap_or(last),
            gone: true,
            listed: false,
        });
    }

    fn take(&mut self, name: &Name) -> Option<Arc<Object>> {
        let old = self.objects.remove(name)?.expanded();
        for term in self.terms_of(&old) {
            self.terms.remove(&(term, name.clone()));
        }
        Some(old)
    }

    fn terms_of(&self, object: &Object) -> Vec<u64> {
        match self.index {
            Index::None => Vec::new(),
            Index::Labels => object.meta().labels().map(term).collect(),
            Index::Parent => Vec::from_iter(
                object.meta().stamp().map(|it| parent_term(it.parent_kind, it.parent_namespace, it.parent_name)),
            ),
        }
    }
}

fn is_in(name: &Name, namespace: &str) -> bool {
    Namespaces::from_field(namespace).contain(name)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::kinds::Kind;

    fn pod(name: &str, version: u64, app: &str) -> Value {
        let (namespace, name) = name.split_once('/').unwrap();
        let labels = json!({"app": app, "tier": "web"});
        json!({"metadata": {"namespace": namespace, "name": name, "resourceVersion": version.to_string(), "labels": labels}})
    }

    /// Gives the names that changed, with a `-` before those that went.
    fn feed(cache: &mut Cache, what: &str, version: u64, pods: &[Value]) -> Vec<String> {
        let kind = Kind::new("v1", "Pod");
        let raw: Vec<_> = pods.iter().map(Value::to_string).collect();
        let items: Vec<_> = raw.iter().map(|json| Item::new(&kind, json).unwrap()).collect();
        let signals = match what {
            "list" => vec![Signal::Listing, Signal::Page(version, &items), Signal::Listed],
            "change" => items.iter().map(Signal::Changed).collect(),
            _ => items.iter().map(Signal::Deleted).collect(),
        };
        let mut told = Vec::new();
        for signal in signals {
            cache.absorb(&signal, &mut |shift| {
                told.push(format!("{}{}", if shift.gone { "-" } else { "" }, shift.new.name))
            });
        }
        told
    }

    fn version(cache: &Cache) -> Option<u64> {
        cache.get(&Name::new("n", "a")).map(|object| object.version)
    }

    #[test]
    fn a_second_list_tells_only_what_changed_or_vanished() {
        let mut cache = Cache::new(Index::None);
        feed(&mut cache, "list", 5, &[pod("n/a", 1, "x"), pod("n/b", 2, "x"), pod("n/c", 3, "x")]);
        assert_eq!(feed(&mut cache, "list", 9, &[pod("n/a", 1, "x"), pod("n/b", 7, "y")]), ["n/b", "-n/c"]);
    }

    #[test]
    fn a_reply_stands_until_the_watch_passes_it_and_never_revives_what_was_deleted() {
        let mut cache = Cache::new(Index::None);
        cache.overlay(&Object::new(pod("n/a", 7, "x")), &mut |_| {});
        assert!(feed(&mut cache, "list", 4, &[]).is_empty());
        assert!(feed(&mut cache, "delete", 0, &[pod("n/a", 6, "x")]).is_empty());
        assert!(feed(&mut cache, "change", 0, &[pod("n/a", 7, "x")]).is_empty());
        assert_eq!(version(&cache), Some(7));
        assert_eq!(feed(&mut cache, "delete", 0, &[pod("n/a", 9, "x")]), ["-n/a"]);
        cache.overlay(&Object::new(pod("n/a", 8, "x")), &mut |_| {});
        assert_eq!(version(&cache), None);
    }

    #[test]
    fn a_list_from_a_restored_cluster_replaces_newer_objects() {
        let mut cache = Cache::new(Index::None);
        feed(&mut cache, "list", 50, &[pod("n/a", 40, "x"), pod("n/b", 41, "x")]);
        cache.absorb(&Signal::Page(20, &[]), &mut |shift| panic!("{} went before the list was whole", shift.new.name));
        assert_eq!(feed(&mut cache, "list", 20, &[pod("n/a", 10, "x")]), ["n/a", "-n/b"]);
        assert_eq!(version(&cache), Some(10));
    }

    #[test]
    fn selecting_follows_labels_as_they_change_and_keeps_to_the_namespace() {
        let mut cache = Cache::new(Index::Labels);
        feed(&mut cache, "list", 5, &[pod("m/a", 1, "x"), pod("n/a", 2, "x"), pod("n/b", 3, "x"), pod("o/a", 4, "x")]);
        feed(&mut cache, "change", 0, &[pod("n/b", 6, "y")]);
        let select = |namespace, selector: &str| {
            cache.select(namespace, &selector.parse().unwrap()).iter().map(|it| it.name.to_string()).collect::<Vec<_>>()
        };
        assert_eq!(select("n", "tier=web,app=x"), ["n/a"]);
        assert_eq!(select("", "app=x"), ["m/a", "n/a", "o/a"]);
        assert_eq!(select("n", "app notin (x)"), ["n/b"]);
    }
}
