//! A world for the planner that only reads. A write leaves its object as it is, and one that creates is pretended.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::{Client, Scope};
use crate::inspect::patiently;
use crate::kinds::Kind;
use crate::object::stamp::PARENT_LABEL;
use crate::object::{
    Failure, FailureKind, Fetched, Name, Object, Request, Resource, Selector, Served, Verb, label_value,
};
use crate::plan::{Query, World};
use crate::rule::{Lookup, Reach, Rule, Target};

pub(super) struct Onlooker<'a> {
    client: &'a Client,
    stamped: Vec<(Arc<Resource>, Arc<Object>)>,
    /// Each object as it was first read or pretended, by its group, kind and name.
    seen: BTreeMap<(String, Name), Arc<Object>>,
}

impl<'a> Onlooker<'a> {
    /// A kind that cannot be listed is no failure here: reading one of its objects says why.
    pub async fn new(client: &'a Client, rule: &Rule, parents: &Resource, parent: &Arc<Object>) -> Onlooker<'a> {
        let mut world = Onlooker { client, stamped: Vec::new(), seen: BTreeMap::new() };
        world.note(&parents.kind, parent);
        let mut stays_home = BTreeMap::new();
        for (_, child) in rule.children() {
            *stays_home.entry(&child.target.kind).or_insert(true) &= child.target.reach == Reach::Parent;
        }
        let selector = Selector::default().and(PARENT_LABEL, Some(&label_value(parent.name.name())));
        for (kind, stays_home) in stays_home {
            let Ok(resource) = client.resource(kind).await else { continue };
            let namespace = if stays_home { parent.name.namespace() } else { "" };
            for object in world.list(&resource, namespace, selector.clone()).await.unwrap_or_default() {
                world.note(kind, &object);
                if object.meta().stamp().is_some_and(|stamp| stamp.names_parent(&parents.kind, &parent.name)) {
                    world.stamped.push((resource.clone(), object));
                }
            }
        }
        world
    }

    fn note(&mut self, kind: &Kind, object: &Arc<Object>) {
        self.seen.entry((kind.qualified(), object.name.clone())).or_insert_with(|| object.clone());
    }

    fn recall(&self, kind: &Kind, name: &Name) -> Option<Arc<Object>> {
        self.seen.get(&(kind.qualified(), name.clone())).cloned()
    }

    async fn get(&mut self, resource: &Arc<Resource>, name: &Name) -> Result<Fetched, Failure> {
        let fetched = patiently(|| self.client.send(Request { resource, name, verb: Verb::Get })).await?;
        self.note(&resource.kind, &fetched.object);
        Ok(fetched)
    }

    async fn find(&mut self, kind: &Kind, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let resource = self.resource(kind).await?;
        match self.get(&resource, name).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            reply => Ok(Some(reply?.object)),
        }
    }
}

impl World for Onlooker<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        self.client.resource(kind).await
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        match self.recall(&target.kind, name) {
            Some(object) => Ok(Some(object)),
            None => self.find(&target.kind, name).await,
        }
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        self.stamped.clone()
    }

    async fn list(
        &mut self,
        resource: &Arc<Resource>,
        namespace: &str,
        selector: Selector,
    ) -> Result<Vec<Arc<Object>>, Failure> {
        let scope = Scope { namespace: namespace.into(), selector, ..Scope::all(resource.clone()) };
        patiently(|| self.client.list(&scope)).await
    }

    async fn served(&mut self) -> Result<Arc<Served>, Failure> {
        self.client.served().await
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        match query {
            Query::Name(name) => Ok(Vec::from_iter(self.find(&lookup.target.kind, name).await?)),
            Query::Selector { namespace, selector } => {
                let resource = self.resource(&lookup.target.kind).await?;
                self.list(&resource, namespace, selector.clone()).await
            }
        }
    }

    async fn send(&mut self, Request { resource, name, verb }: Request<'_>) -> Result<Fetched, Failure> {
        let object = match (verb, self.recall(&resource.kind, name)) {
            (Verb::Get, _) => return self.get(resource, name).await,
            (_, Some(object)) => object,
            (Verb::Apply(body) | Verb::Create(body) | Verb::DryRunCreate(body), None) => {
                let mut body = body.clone();
                body["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
                Object::new(body)
            }
            (_, None) => self.get(resource, name).await?.object,
        };
        self.note(&resource.kind, &object);
        Ok(Fetched { object, managed_fields: Vec::new() })
    }

    fn random(&mut self, length: usize) -> Result<String, Failure> {
        Ok("x".repeat(length))
    }

    fn admit(&mut self) -> bool {
        true
    }
}
