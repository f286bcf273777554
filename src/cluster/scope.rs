//! Which objects a list or a watch is about.

use std::sync::Arc;

use super::path::{collection_path, escape};
use crate::object::{Name, Resource, Selector};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Namespaces<'a> {
    /// Every namespace; or none, for a cluster-scoped kind.
    All,
    Only(&'a str),
}

impl<'a> Namespaces<'a> {
    /// Reads a namespace as the API writes it, where an empty one stands for all.
    pub fn from_field(namespace: &'a str) -> Namespaces<'a> {
        if namespace.is_empty() { Namespaces::All } else { Namespaces::Only(namespace) }
    }

    pub fn contain(self, name: &Name) -> bool {
        match self {
            Namespaces::All => true,
            Namespaces::Only(namespace) => name.namespace() == namespace,
        }
    }
}

/// Some objects of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub resource: Arc<Resource>,
    /// Empty for all.
    pub namespace: String,
    pub selector: Selector,
    /// Only the objects with this name.
    pub name: Option<String>,
    /// Whether the server is to send nothing but each object's metadata.
    pub metadata_only: bool,
}

impl Scope {
    pub fn all(resource: Arc<Resource>) -> Scope {
        Scope { resource, namespace: String::new(), selector: Selector::default(), name: None, metadata_only: false }
    }

    /// The same objects, in these namespaces.
    pub(crate) fn within(self, namespaces: Namespaces) -> Scope {
        let namespace = match namespaces {
            Namespaces::All => String::new(),
            Namespaces::Only(namespace) => namespace.into(),
        };
        Scope { namespace, ..self }
    }

    /// Whether an object of this name is in the scope's namespaces.
    pub(crate) fn covers(&self, name: &Name) -> bool {
        Namespaces::from_field(&self.namespace).contain(name)
    }

    /// The path, with a query that starts with `query`.
    pub(super) fn path(&self, query: &str) -> String {
        let mut path = collection_path(&self.resource, &self.namespace) + "?" + query;
        if !self.selector.is_empty() {
            path.push_str("&labelSelector=");
            escape(&self.selector.to_string(), &mut path);
        }
        if let Some(name) = &self.name {
            path.push_str("&fieldSelector=");
            let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            escape(&format!("metadata.name={name}"), &mut path);
        }
        path
    }
}
