//! Listing and watching a scope for ever: a list, then a watch, and again whenever the watch cannot be resumed.

use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::api::Call;
use super::backoff::Backoff;
use super::error::{RequestError, unreadable};
use super::list::{Item, Lister};
use super::path::escape;
use crate::kinds;
use crate::object::{Failure, FailureKind};

/// The least time after which the server is asked to end a watch. Up to as much again is added at random.
const LIFETIME_SECONDS: u32 = 300;
const MAX_DELAY: Duration = Duration::from_secs(10);

/// What a reflector tells its sink.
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

/// What a reflector's lists fetch.
#[derive(Clone, Copy)]
pub(super) enum Listing {
    Objects,
    /// Only the position to watch from, so there is no [`Signal::Page`].
    PositionOnly,
}

pub(super) struct Reflector<'a, S> {
    lister: Lister<'a>,
    listing: Listing,
    /// Where to resume; none when a list is needed.
    position: Option<String>,
    backoff: Backoff,
    sink: S,
}

impl<'a, S: FnMut(Signal)> Reflector<'a, S> {
    pub fn new(lister: Lister<'a>, listing: Listing, sink: S) -> Self {
        Reflector { lister, listing, position: None, backoff: Backoff::up_to(MAX_DELAY), sink }
    }

    /// Never ends.
    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            let result = self.watch().await;
            if began.elapsed() > MAX_DELAY {
                self.backoff.reset();
            }
            match result {
                Ok(()) => {}
                Err(failure) if failure.kind == FailureKind::Expired => self.position = None,
                Err(failure) => {
                    if failure.kind == FailureKind::KindMissing {
                        self.position = None;
                    }
                    (self.sink)(Signal::Failed(&failure));
                }
            }
            self.backoff.wait().await;
        }
    }

    /// Runs one watch to its end, after a list if there is no position to resume from.
    async fn watch(&mut self) -> Result<(), Failure> {
        let Lister { api, discovery, scope } = self.lister;
        let position = match self.position.clone() {
            Some(position) => position,
            None => self.list().await?,
        };
        let lifetime = LIFETIME_SECONDS + getrandom::u32().unwrap_or(0) % LIFETIME_SECONDS;
        let mut query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={lifetime}&resourceVersion=");
        escape(&position, &mut query);
        let mut call = Call::get("watch", scope.path(&query));
        if scope.metadata_only {
            call.accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        }
        let (began, patience, resource) = (Instant::now(), api.timeout(), &scope.resource);
        let body = api.open(call, began + patience).await;
        let mut body = body.map_err(|error| discovery.explain_missing(resource, error.into()))?;
        (self.sink)(Signal::Watching);

        let mut partial = Vec::new();
        loop {
            // A live watch has a bookmark each minute, so a long silence is a connection that died unnoticed.
            let Ok(frame) = timeout(4 * patience, body.frame()).await else { return Ok(()) };
            let Some(frame) = frame else { break };
            if let Some(bytes) = frame.map_err(|error| RequestError::connection(&*error))?.data_ref() {
                self.read(bytes, &mut partial)?;
            }
        }
        // When a CRD changes, its watches deliver objects pruned by the old schema, and then end.
        if kinds::builtin(&resource.kind).is_none() && began.elapsed().as_secs() + 1 < u64::from(lifetime) {
            discovery.forget(&resource.kind);
            self.position = None;
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<String, Failure> {
        let sink = &mut self.sink;
        sink(Signal::Listing);
        let position = match self.listing {
            Listing::Objects => self.lister.pages(|version, items| sink(Signal::Page(version, items))).await?,
            Listing::PositionOnly => self.lister.peek().await?.position,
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
        let item = Item::new(&self.lister.scope.resource.kind, object)?;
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
