//! The part of the cluster that this engine serves, and so the scopes that it lists and watches.

use std::sync::Arc;

use crate::cluster::{Namespaces, Scope};
use crate::object::stamp::{RULE_LABEL, SHARD_LABEL};
use crate::object::{Resource, Selector};
use crate::rule::{Find, Lookup, Reach};

pub struct Coverage {
    /// The namespaces that are served, if not all are.
    only: Option<Vec<String>>,
    shard: Option<String>,
}

impl Coverage {
    pub fn new(only: Option<Vec<String>>, shard: Option<String>) -> Coverage {
        Coverage { only, shard }
    }

    pub fn shard(&self) -> Option<&str> {
        self.shard.as_deref()
    }

    /// The namespaces to watch, one watch for each, so as to see a resource's objects in `wanted`.
    pub fn namespaces<'a>(
        &'a self,
        resource: &Resource,
        reach: &'a Reach,
        wanted: Namespaces<'a>,
    ) -> Vec<Namespaces<'a>> {
        match (reach, &self.only, wanted) {
            _ if !resource.namespaced => vec![Namespaces::All],
            (Reach::Namespace(named), ..) => vec![Namespaces::Only(named)],
            (_, None, _) => vec![Namespaces::All],
            (_, Some(served), Namespaces::All) => served.iter().map(|namespace| Namespaces::Only(namespace)).collect(),
            (_, Some(_), Namespaces::Only(_)) => vec![wanted],
        }
    }

    /// The scopes of this shard's parents that match a selector.
    pub fn parents(&self, resource: &Arc<Resource>, selector: &Selector) -> Vec<Scope> {
        let scope = Scope { selector: self.in_shard(selector.clone()), ..Scope::all(resource.clone()) };
        let namespaces = self.namespaces(resource, &Reach::Parent, Namespaces::All);
        namespaces.into_iter().map(|namespaces| scope.clone().within(namespaces)).collect()
    }

    /// The scope of this shard's children of one kind, whatever their rule.
    pub fn children(&self, resource: &Arc<Resource>, namespaces: Namespaces) -> Scope {
        let selector = self.in_shard(Selector::default().and_has(RULE_LABEL));
        Scope { selector, ..Scope::all(resource.clone()) }.within(namespaces)
    }

    /// The scope of all that a lookup may find, for any parent.
    pub fn lookup(&self, lookup: &Lookup, resource: &Arc<Resource>, namespaces: Namespaces) -> Scope {
        let scope = Scope::all(resource.clone()).within(namespaces);
        match &lookup.find {
            Find::Name { name, .. } => Scope { name: name.as_str().map(String::from), metadata_only: true, ..scope },
            Find::Selector { common, .. } => Scope { selector: common.clone(), ..scope },
        }
    }

    fn in_shard(&self, selector: Selector) -> Selector {
        selector.and(SHARD_LABEL, self.shard())
    }
}
