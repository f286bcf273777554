//! The planner's questions, answered from the watches and the API server.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;

use super::controller::Controller;
use super::queue::{Key, Queue};
use super::triggers::Purpose;
use super::watches::{Subscription, Watch, Watches, stamped};
use crate::cluster::{Client, Namespaces, Scope};
use crate::kinds::Kind;
use crate::object::stamp::PARENT_LABEL;
use crate::object::{
    Failure, FailureKind, Fetched, Name, Object, Request, Resource, Selector, Served, Verb, label_value,
};
use crate::plan::{Query, World};
use crate::rule::{Lookup, Reach, Target};

const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// The cluster, as one plan of one parent sees it.
pub struct Live<'a> {
    pub client: &'a Client,
    pub watches: &'a Watches,
    pub queue: &'a Queue,
    pub controller: &'a Controller,
    pub key: &'a Key,
    pub parent: &'a Name,
    /// What the plan has read, beyond the rule's own watches of children.
    pub subscriptions: Vec<Subscription>,
    /// The versions that its writes made.
    pub written: Vec<u64>,
    /// Whether it gave its worker up to another parent.
    pub was_displaced: AtomicBool,
}

impl Live<'_> {
    /// The watches that the rule or this plan keeps running.
    fn held(&self) -> impl Iterator<Item = &Arc<Watch>> {
        self.controller.watches.all().chain(self.subscriptions.iter().map(|subscription| &subscription.watch))
    }

    /// Awaits the server, unless that takes so long that another parent is given this one's worker.
    async fn ask<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let answer = Box::pin(self.queue.unless_displaced(self.key, request)).await;
        answer.unwrap_or_else(|| Err(self.displaced(FailureKind::Transient)))
    }

    fn displaced(&self, kind: FailureKind) -> Failure {
        self.was_displaced.store(true, Ordering::Relaxed);
        Failure::new(kind, "the API server is slow to answer, so other parents go first")
    }

    /// Waits for a watch's first list, and tells whether its cache can be relied on.
    async fn synced(&self, watch: &Watch) -> Result<(), Failure> {
        match watch.informer.synced().now_or_never() {
            Some(synced) => synced,
            None => self.ask(watch.informer.synced()).await,
        }
    }

    /// Fetches the object that a lookup names, which a Secret's value may have gone into.
    async fn fetch(&self, lookup: &Lookup, watch: &Watch, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let mut lookups = self.controller.operator.rule.lookups();
        let discreet =
            lookups.any(|(step, it)| step.inputs.secret && ptr::eq(it, lookup)).then(|| self.client.discreet());
        self.ask(watch.fetch(discreet.as_ref().unwrap_or(self.client), name)).await
    }
}

impl World for Live<'_> {
    async fn resource(&mut self, kind: &Kind) -> Result<Arc<Resource>, Failure> {
        self.client.resource(kind).await
    }

    async fn child(&mut self, target: &Target, name: &Name) -> Result<Option<Arc<Object>>, Failure> {
        let resource = self.resource(&target.kind).await?;
        let wanted = Namespaces::from_field(name.namespace());
        let namespaces = self.watches.coverage().namespaces(&resource, &target.reach, wanted).pop();
        let watch = self.watches.of_children(&resource, namespaces.unwrap_or(Namespaces::All));
        if !self.held().any(|held| Arc::ptr_eq(held, &watch)) {
            self.subscriptions.push(watch.subscribe(self.key, None));
        }
        self.synced(&watch).await?;
        // A Job that was cleaned up during this plan stands until the next, which learns how it ended.
        let just_gone = |gone: &mut Vec<Arc<Object>>| gone.iter().rfind(|job| job.name == *name).cloned();
        let is_job = target.kind.is("batch", "Job");
        let cached = watch.cached(name);
        Ok(cached.or_else(|| is_job.then(|| self.queue.deleted_children(self.key, just_gone))?))
    }

    fn stamped(&mut self) -> Vec<(Arc<Resource>, Arc<Object>)> {
        stamped(self.held().chain(&self.controller.former.watches()), &self.controller.operator.rule, self.parent)
    }

    async fn list_children(&mut self, target: &Target) -> Result<Vec<Arc<Object>>, Failure> {
        let (resource, mut found) = (self.resource(&target.kind).await?, Vec::new());
        let selector = Selector::default().and(PARENT_LABEL, Some(&label_value(self.parent.name())));
        let places = match Namespaces::from_field(self.parent.namespace()) {
            home @ Namespaces::Only(_) if resource.namespaced && target.reach == Reach::Parent => vec![home],
            _ => self.watches.coverage().namespaces(&resource, &target.reach, Namespaces::All),
        };
        for place in places {
            let scope = Scope { selector: selector.clone(), ..Scope::all(resource.clone()) }.within(place);
            found.extend(self.ask(self.client.list(&scope)).await?);
        }
        Ok(found)
    }

    async fn list(
        &mut self,
        resource: &Arc<Resource>,
        namespace: &str,
        selector: Selector,
    ) -> Result<Vec<Arc<Object>>, Failure> {
        let scope = Scope { namespace: namespace.into(), selector, ..Scope::all(resource.clone()) };
        self.ask(self.client.list(&scope)).await
    }

    async fn served(&mut self) -> Result<Arc<Served>, Failure> {
        self.client.served().await
    }

    async fn lookup(&mut self, lookup: &Lookup, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let resource = self.resource(&lookup.target.kind).await?;
        let namespace = match query {
            Query::Name(name) => name.namespace(),
            Query::Selector { namespace, .. } => namespace,
        };
        let mut found = Vec::new();
        for watched in
            self.watches.coverage().namespaces(&resource, &lookup.target.reach, Namespaces::from_field(namespace))
        {
            let watch = self.watches.of_lookup(lookup, &resource, watched);
            // Before the read, so that no change falls between the two.
            self.subscriptions.push(watch.subscribe(self.key, Some(query)));
            self.synced(&watch).await?;
            match query {
                Query::Name(name) => found.extend(self.fetch(lookup, &watch, name).await?),
                Query::Selector { selector, .. } => found.extend(watch.read(|cache| cache.select(namespace, selector))),
            }
        }
        Ok(found)
    }

    async fn send(&mut self, request: Request<'_>) -> Result<Fetched, Failure> {
        let Request { resource, name, verb } = request;
        let note = |answer: Result<&Object, &Failure>| {
            self.controller.records.note(&self.controller.operator.rule, &request, answer)
        };
        let reply = Box::pin(self.queue.unless_displaced(self.key, self.client.exchange(request.clone()))).await;
        let reply = reply.ok_or_else(|| {
            // A stale parent ends the plan with no status and no Event: giving way is no failure of the parent's.
            let is_parent = name == self.parent && resource.kind == self.controller.operator.rule.watch.kind;
            self.displaced(if is_parent { FailureKind::Stale } else { FailureKind::Transient })
        })?;
        let reply = reply.inspect_err(|it| note(Err(it)))?;
        if !matches!(verb, Verb::Apply(_) | Verb::ApplyAs { .. } | Verb::Patch(_) | Verb::PatchStatus(_)) {
            return reply.read();
        }
        let holds = |watch: &&Arc<Watch>| {
            matches!(watch.purpose(), Purpose::Parents | Purpose::Children) && watch.resource().kind == resource.kind
        };
        // The watch often has the write's echo before we have its reply, and one reading of it is enough.
        let cached = self.held().filter(holds).find_map(|watch| watch.cached(name));
        let fetched = match cached.filter(|object| reply.version() == Some(object.version)) {
            Some(object) => Fetched { object, managed_fields: Vec::new() },
            None => {
                let fetched = reply.read()?;
                self.held().filter(holds).for_each(|watch| watch.overlay(&fetched.object));
                fetched
            }
        };
        note(Ok(&fetched.object));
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
        self.controller.admit(self.parent)
    }

    fn engine_name(&self) -> String {
        let host = ["POD_NAME", "HOSTNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        format!(
            "{} (process {}, rule {})",
            host.as_deref().unwrap_or("bylaw"),
            std::process::id(),
            self.controller.name
        )
    }
}
