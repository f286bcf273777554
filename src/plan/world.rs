//! All that the planner can ask for.

use std::sync::Arc;

use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Fetched, Name, Object, Request, Resource, Selector, Served, Verb};
use crate::rule::{Lookup, Target};

/// What a lookup asks for, for one parent.
#[derive(Debug, Clone)]
pub enum Query {
    Name(Name),
    /// An empty namespace means all.
    Selector {
        namespace: String,
        selector: Selector,
    },
}

pub trait World: Send {
    fn resource(&mut self, kind: &Kind) -> impl Future<Output = Result<Arc<Resource>, Failure>> + Send;

    /// The child as last seen. It may be out of date, and need not be found if it lacks the engine's labels:
    /// every write carries a precondition.
    fn child(
        &mut self,
        target: &Target,
        name: &Name,
    ) -> impl Future<Output = Result<Option<Arc<Object>>, Failure>> + Send;

    /// The objects last seen whose stamp names this parent, among the kinds of the rule's children.
    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)>;

    /// This parent's children of one kind, as the server has them now. A world whose [`World::stamped`] cannot lag
    /// need give none.
    fn list_children(&mut self, _target: &Target) -> impl Future<Output = Result<Vec<Arc<Object>>, Failure>> + Send {
        std::future::ready(Ok(Vec::new()))
    }

    /// The objects of a namespace that have these labels, read once and not watched.
    fn list(
        &mut self,
        _resource: &Arc<Resource>,
        _namespace: &str,
        _selector: Selector,
    ) -> impl Future<Output = Result<Vec<Arc<Object>>, Failure>> + Send {
        std::future::ready(Ok(Vec::new()))
    }

    /// What a chart's `.Capabilities` tell.
    fn served(&mut self) -> impl Future<Output = Result<Arc<Served>, Failure>> + Send {
        std::future::ready(Ok(Arc::new(Served::without_cluster([]))))
    }

    /// The matching objects, in any order.
    fn lookup(
        &mut self,
        lookup: &Lookup,
        query: &Query,
    ) -> impl Future<Output = Result<Vec<Arc<Object>>, Failure>> + Send;

    /// Only the reply to a [`Verb::Get`] need have its `managedFields`.
    fn send(&mut self, request: Request<'_>) -> impl Future<Output = Result<Fetched, Failure>> + Send;

    /// Letters and digits.
    fn random(&mut self, length: usize) -> Result<String, Failure>;

    /// Whether it is this parent's turn in a rollout.
    fn admit(&mut self) -> bool;

    /// What this engine is called to another that serves the same parent.
    fn engine_name(&self) -> String {
        "bylaw".into()
    }
}

/// Reads an object live. None if there is none.
pub(super) async fn fetch(
    world: &mut impl World,
    resource: &Arc<Resource>,
    name: &Name,
) -> Result<Option<Fetched>, Failure> {
    match world.send(Request { resource, name, verb: Verb::Get }).await {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        reply => reply.map(Some),
    }
}
