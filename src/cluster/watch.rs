//! Following a scope for ever: a list, then a watch, and again whenever the watch cannot be resumed.

use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::client::{Call, broken, escape, unreadable};
use super::{Backoff, Client, Item, Scope};
use crate::kinds;
use crate::object::{Failure, FailureKind};

/// The least time after which the server is asked to end a watch. Up to as much again is added at random.
const LIFETIME_SECONDS: u32 = 300;
const MAX_DELAY: Duration = Duration::from_secs(10);

pub enum Signal<'a> {
    /// A list begins, so changes may have been missed.
    Listing,
    /// Part of that list, with the list's version.
    Page(u64, &'a [Item<'a>]),
    /// The list is whole.
    Listed,
    /// Changes are coming in.
    Watching,
    Changed(&'a Item<'a>),
    /// It is gone, or has left the scope.
    Deleted(&'a Item<'a>),
    /// It will be tried again.
    Failed(&'a Failure),
}

/// An event's type and its object.
fn split(line: &[u8]) -> Result<(&str, &str), Failure> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    // As API servers write it, this needs no pass over the object.
    let as_usual = || {
        let (r#type, rest) = str::from_utf8(line).ok()?.strip_prefix(r#"{"type":""#)?.split_once('"')?;
        Some((r#type, rest.strip_prefix(r#","object":"#)?.strip_suffix('}')?))
    };
    let in_any_form = || serde_json::from_slice(line).map(|it: Event| (it.r#type, it.object.get())).map_err(unreadable);
    as_usual().map_or_else(in_any_form, Ok)
}

struct Follower<'a, S> {
    client: &'a Client,
    scope: &'a Scope,
    with_list: bool,
    /// Where to resume; none when a list is needed.
    position: Option<String>,
    backoff: Backoff,
    sink: S,
}

impl Client {
    /// Never ends. Without `with_list`, lists have no pages, and only changes are told.
    pub async fn follow(&self, scope: &Scope, with_list: bool, sink: impl FnMut(Signal)) {
        let backoff = Backoff::up_to(MAX_DELAY);
        let mut follower = Follower { client: self, scope, with_list, position: None, backoff, sink };
        loop {
            let began = Instant::now();
            let result = follower.round().await;
            if began.elapsed() > MAX_DELAY {
                follower.backoff.reset();
            }
            match result {
                Ok(()) => {}
                Err(failure) if failure.kind == FailureKind::Expired => follower.position = None,
                Err(failure) => {
                    if failure.kind == FailureKind::KindMissing {
                        follower.position = None;
                    }
                    (follower.sink)(Signal::Failed(&failure));
                }
            }
            follower.backoff.wait().await;
        }
    }
}

impl<S: FnMut(Signal)> Follower<'_, S> {
    async fn round(&mut self) -> Result<(), Failure> {
        let position = match self.position.clone() {
            Some(position) => position,
            None => self.list().await?,
        };
        let lifetime = LIFETIME_SECONDS + getrandom::u32().unwrap_or(0) % LIFETIME_SECONDS;
        let mut query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={lifetime}&resourceVersion=");
        escape(&position, &mut query);
        let mut call = Call::get("watch", self.scope.path(&query));
        if self.scope.metadata_only {
            call.accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        }
        let (began, patience, resource) = (Instant::now(), self.client.shared.timeout, &self.scope.resource);
        let body = self.client.open(call, began + patience).await;
        let mut body = body.map_err(|failure| self.client.explain_missing(resource, failure))?;
        (self.sink)(Signal::Watching);

        let mut partial = Vec::new();
        loop {
            // A live watch has a bookmark each minute, so a long silence is a connection that died unnoticed.
            let Ok(frame) = timeout(4 * patience, body.frame()).await else { return Ok(()) };
            let Some(frame) = frame else { break };
            if let Some(bytes) = frame.map_err(|error| broken(&*error))?.data_ref() {
                self.read(bytes, &mut partial)?;
            }
        }
        // When a CRD changes, its watches deliver objects pruned by the old schema, and then end.
        if kinds::builtin(&resource.kind).is_none() && began.elapsed().as_secs() + 1 < u64::from(lifetime) {
            self.client.forget(&resource.kind);
            self.position = None;
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<String, Failure> {
        let sink = &mut self.sink;
        sink(Signal::Listing);
        let position = if self.with_list {
            self.client.pages(self.scope, |version, items| sink(Signal::Page(version, items))).await?
        } else {
            self.client.peek(self.scope).await?.1
        };
        sink(Signal::Listed);
        Ok(self.position.insert(position).clone())
    }

    /// Handles each whole line, and leaves the rest in `partial`.
    fn read(&mut self, mut bytes: &[u8], partial: &mut Vec<u8>) -> Result<(), Failure> {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if partial.is_empty() {
                self.handle(&bytes[..end])?;
            } else {
                partial.extend(&bytes[..end]);
                self.handle(&std::mem::take(partial))?;
            }
            bytes = &bytes[end + 1..];
        }
        partial.extend(bytes);
        Ok(())
    }

    fn handle(&mut self, line: &[u8]) -> Result<(), Failure> {
        let (r#type, object) = split(line)?;
        if r#type == "ERROR" {
            let status: Value = serde_json::from_str(object).map_err(unreadable)?;
            let code = status["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(Failure::from_status(code.unwrap_or(500), &status));
        }
        let item = Item::new(&self.scope.resource.kind, object)?;
        match r#type {
            "ADDED" | "MODIFIED" => (self.sink)(Signal::Changed(&item)),
            "DELETED" => (self.sink)(Signal::Deleted(&item)),
            _ => {}
        }
        self.backoff.reset();
        self.position = Some(item.position.into());
        Ok(())
    }
}
