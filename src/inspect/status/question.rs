//! Which parents are asked about, and what is listed to answer that.

use std::sync::Arc;

use crate::cluster::{Index, Scope};
use crate::inspect::Mirror;
use crate::inspect::mirror::Shared;
use crate::kinds::Kind;
use crate::object::stamp::RULE_LABEL;
use crate::object::{Failure, Resource, Selector};

/// Which parents are asked about.
pub struct Question<'a> {
    /// As kubectl takes it: a kind, a plural or a short name, with or without its group.
    pub kind: Option<&'a str>,
    pub name: Option<&'a str>,
    /// Empty for all.
    pub namespace: &'a str,
    /// Whether cluster-scoped parents count.
    pub cluster_scoped: bool,
}

/// A Secret's values are never fetched.
pub(super) fn scope(resource: &Arc<Resource>, namespace: &str) -> Scope {
    let namespace = if resource.namespaced { namespace.into() } else { String::new() };
    Scope { namespace, metadata_only: resource.kind.is_secret(), ..Scope::all(resource.clone()) }
}

/// The objects of a kind that are children of any rule.
pub(super) async fn stamped(mirror: &Mirror, kind: &Kind, namespace: &str) -> Result<Shared, Failure> {
    let resource = mirror.client().resource(kind).await?;
    let scope = Scope { selector: Selector::default().and_has(RULE_LABEL), ..scope(&resource, namespace) };
    mirror.cache(scope, Index::None).await
}
