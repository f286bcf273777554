//! The planner's questions, answered from the watches and the API server.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::Engine;
use super::queue::Key;
use super::served::Served;
use super::watches::{Interest, Purpose, Watch};
use crate::cluster::parent_term;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Fetched, Name, Object, Request, Resource, Verb};
use crate::plan::{Query, World};
use crate::rule::{Lookup, Rule, Target};

const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// The cluster, as one plan of one parent sees it.
pub struct Live<'a> {
    pub engine: &'a Engine,
    pub served: &'a Served,
    pub key: &'a Key,
    /// What the plan has read, beyond the rule's own watches of children.
    pub interests: Vec<Interest>,
    /// The versions that its writes made.
    pub written: Vec<u64>,
}

impl Live<'_> {
    fn watches(&self) -> impl Iterator<Item = &Arc<Watch>> {
        let claimed = self.served.parents.iter().chain(&self.interests).map(|interest| &interest.watch);
        self.served.watches.iter().chain(claimed)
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
    for watch in watches.filter(|watch| watch.purpose == Purpose::Children) {
        watch.read(|cache| found.extend(cache.filed(term, "").map(|it| (watch.scope.resource.clone(), it.clone()))));
    }
    found.retain(|(_, object)| object.meta().stamp().is_some_and(|it| rule.names().any(|name| name == it.rule)));
    found
}

impl World for Live<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        self.engine.client.resource(kind).await
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let resource = self.resource(&target.kind).await?;
        let namespace = self.engine.covering(&resource, &target.reach, name.namespace()).pop().unwrap_or_default();
        let watch = self.engine.child_watch(&resource, namespace);
        if !self.watches().any(|held| Arc::ptr_eq(held, &watch)) {
            self.interests.push(watch.interest(self.key, None));
        }
        watch.settled().await?;
        // A Job that was cleaned up during this plan stands until the next, which learns how it ended.
        let just_gone = |gone: &mut Vec<Arc<Object>>| gone.iter().rfind(|job| job.name == *name).cloned();
        let is_job = target.kind.is("batch", "Job");
        let cached = watch.read(|cache| cache.get(name).cloned());
        Ok(cached.or_else(|| is_job.then(|| self.engine.queue.departed(self.key, just_gone))?))
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        stamped(self.watches(), &self.served.operator.rule, &self.key.parent)
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let resource = self.resource(&lookup.target.kind).await?;
        let namespace = match query {
            Query::Name(name) => name.namespace(),
            Query::Selector { namespace, .. } => namespace,
        };
        let mut found = Vec::new();
        for watched in self.engine.covering(&resource, &lookup.target.reach, namespace) {
            let watch = self.engine.lookup_watch(lookup, &resource, watched);
            // Before the read, so that no change falls between the two.
            self.interests.push(watch.interest(self.key, Some(query)));
            watch.settled().await?;
            match query {
                Query::Name(name) => found.extend(Box::pin(watch.fetch(&self.engine.client, name)).await?),
                Query::Selector { selector, .. } => found.extend(watch.read(|cache| cache.select(namespace, selector))),
            }
        }
        Ok(found)
    }

    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let Request { resource, name, verb } = request;
        let reply = Box::pin(self.engine.client.exchange(request)).await?;
        if !matches!(verb, Verb::Apply(_) | Verb::Patch(_) | Verb::PatchStatus(_)) {
            return reply.read();
        }
        let holds = |watch: &&Arc<Watch>| {
            matches!(watch.purpose, Purpose::Parents | Purpose::Children) && watch.scope.resource.kind == resource.kind
        };
        // The watch often has the write's echo before we have its reply, and one reading of it is enough.
        let cached = self.watches().filter(holds).find_map(|watch| watch.read(|cache| cache.get(name).cloned()));
        let fetched = match cached.filter(|object| reply.version() == Some(object.version)) {
            Some(object) => Fetched { object, managed_fields: Vec::new() },
            None => {
                let fetched = reply.read()?;
                self.watches().filter(holds).for_each(|watch| watch.overlay(&fetched.object));
                fetched
            }
        };
        self.written.push(fetched.object.version);
        Ok(fetched)
    }

    fn random(&mut self, length: usize) -> Result<String, Failure> {
        let (mut text, mut bytes) = (String::new(), [0; 64]);
        while text.len() < length {
            getrandom::fill(&mut bytes)
                .map_err(|error| Failure::new(FailureKind::Transient, format!("no random bytes to be had: {error}")))?;
            // Those past the alphabet are dropped, since wrapping them around would favour its start.
            text.extend(bytes.iter().filter_map(|byte| ALPHABET.get(usize::from(byte % 64))).map(|&it| char::from(it)));
        }
        text.truncate(length);
        Ok(text)
    }

    fn admit(&mut self) -> bool {
        self.served.gate.lock().as_mut().is_none_or(|gate| gate.admit(&self.key.parent, Timestamp::now()))
    }
}
