//! Listing and watching a scope for ever: a list, then a watch, and again whenever the watch cannot be resumed.
//!
//! A list is spared only after a watch that ended on time. After any other end the cluster may have been restored from a
//! backup, and a watch from a version of its old life would skip changes, or wait for ever, with no error.

use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Call, Opened};
use super::backoff::Backoff;
use super::error::{RequestError, unreadable};
use super::list::{Item, Lister};
use super::liveness::{Pulse, Timeline, Timing};
use super::path::escape;
use super::pauses;
use crate::kinds;
use crate::object::{Failure, FailureKind};

const MAX_DELAY: Duration = Duration::from_secs(10);
/// How long a watch must stay open, at least, to count as working without having delivered anything.
const PROBATION: Duration = Duration::from_secs(1);
/// How long a watch runs that only fetches missed events.
const REPLAY: Duration = Duration::from_secs(1);
/// Setbacks in a row from which a watch that opens is not announced until it has proved to work.
const DISTRUSTED: u32 = 2;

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

/// How one round of listing and watching ended.
enum End {
    /// The server ended the watch when it was asked to.
    OnTime,
    /// The server ended it at another time, or its position is too old.
    Lapsed,
    /// It has missed its end, or the echo of a write.
    Silent,
    /// The cluster has gone back in time, or an event since then must be checked.
    Rewound,
    /// The kind has been listed, and cannot be watched.
    Unwatchable,
    /// The server is too busy to open the watch, so it is spared a list.
    Busy(Failure),
    /// With the pause that the server asked for in the stream.
    Failed(Failure, Option<Duration>),
}

impl From<Failure> for End {
    fn from(failure: Failure) -> End {
        if failure.kind == FailureKind::Expired { End::Lapsed } else { End::Failed(failure, None) }
    }
}

/// The end that an `ERROR` event stands for.
fn end_by_error(status: &Value) -> End {
    let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
    let failure = Failure::from_status(code, status);
    match failure.kind {
        _ if code == 405 => End::Unwatchable,
        FailureKind::Expired => End::Lapsed,
        // The watch was let in, so this is no verdict on it, whatever the code.
        _ => End::Failed(Failure { kind: FailureKind::Transient, ..failure }, pauses::asked_for(code, None, status)),
    }
}

/// An open watch that has yet to show that it works.
struct Trial {
    /// It has done so if it is still open by then.
    until: Instant,
    is_announced: bool,
}

pub(super) struct Reflector<'a, S> {
    lister: Lister<'a>,
    listing: Listing,
    pulse: &'a Pulse,
    rewinds: watch::Receiver<()>,
    /// Where to resume; none when a list is needed.
    position: Option<String>,
    /// Where a watch that broke had come to, until the next list.
    gap: Option<String>,
    /// The last position as a number; 0 if it is none.
    version: u64,
    timeline: Timeline,
    /// How long the next watch is on trial: longer than the last took to fail. None if that one never opened.
    probation: Option<Duration>,
    trial: Option<Trial>,
    is_polling: bool,
    backoff: Backoff,
    sink: S,
}

impl<'a, S: FnMut(Signal)> Reflector<'a, S> {
    pub fn new(lister: Lister<'a>, listing: Listing, pulse: &'a Pulse, sink: S) -> Self {
        let (rewinds, backoff) = (lister.api.rewinds().subscribe(), Backoff::up_to(MAX_DELAY));
        let (position, gap, version, timeline, probation, trial, is_polling) = Default::default();
        Reflector {
            lister,
            listing,
            pulse,
            rewinds,
            position,
            gap,
            version,
            timeline,
            probation,
            trial,
            is_polling,
            backoff,
            sink,
        }
    }

    /// Never ends.
    pub async fn run(mut self) {
        let kind = &self.lister.scope.resource.kind.name;
        loop {
            let timing = Timing::draw(self.lister.api.timeout());
            let (Ok(end) | Err(end)) = self.round(timing).await;
            match &end {
                End::OnTime | End::Busy(_) => {}
                End::Silent | End::Failed(Failure { answered: false, kind: FailureKind::Transient, .. }, _) => {
                    self.gap = self.position.take().or(self.gap.take())
                }
                _ => self.position = None,
            }
            let was_polling = std::mem::replace(&mut self.is_polling, matches!(end, End::Unwatchable));
            match end {
                End::OnTime => self.proved(),
                End::Rewound => {}
                End::Unwatchable => {
                    if !was_polling {
                        tracing::info!(kind, every = ?timing.poll, "the kind cannot be watched, so it is read again");
                    }
                    self.trial = Some(Trial { until: Instant::now(), is_announced: false });
                    self.proved();
                    sleep(timing.poll).await;
                }
                End::Silent => {
                    tracing::warn!(kind, "a watch has fallen silent; listing again");
                    self.pulse.note_setback();
                    self.probation = Some(2 * timing.lifetime + 2 * timing.grace);
                }
                End::Lapsed if self.pulse.setbacks() < DISTRUSTED => self.pulse.note_setback(),
                End::Lapsed => self.fail(&Failure::new(FailureKind::Transient, "each watch ends as soon as it opens")),
                End::Busy(failure) => self.fail(&failure),
                End::Failed(failure, pause) => {
                    self.fail(&failure);
                    sleep(pause.unwrap_or_default()).await;
                }
            }
            self.trial = None;
            self.backoff.wait().await;
        }
    }

    fn fail(&mut self, failure: &Failure) {
        self.pulse.note_setback();
        (self.sink)(Signal::Failed(failure));
    }

    /// Ends the open watch's trial, since it works.
    fn proved(&mut self) {
        let Some(trial) = self.trial.take() else { return };
        self.pulse.recover();
        self.backoff.reset();
        if !trial.is_announced {
            (self.sink)(Signal::Watching);
        }
    }

    /// Runs one watch to its end, after a list if there is no position to resume from.
    async fn round(&mut self, timing: Timing) -> Result<End, End> {
        let Lister { discovery, scope, .. } = self.lister;
        let (resource, probation) = (&scope.resource, self.probation.take());
        let position = match self.position.clone() {
            Some(position) => position,
            None => {
                Box::pin(self.replay_gap(timing)).await;
                self.list().await?
            }
        };
        if position.is_empty() || !discovery.can_watch(&resource.kind) {
            return Ok(End::Unwatchable);
        }
        let opened = self.open(&position, timing.lifetime).await?;
        let (began, is_announced) = (Instant::now(), probation.is_none() || self.pulse.setbacks() < DISTRUSTED);
        self.trial = Some(Trial { until: began + probation.unwrap_or(PROBATION), is_announced });
        if is_announced {
            (self.sink)(Signal::Watching);
        }
        let end = self.follow(opened, timing).await;
        self.probation = match end {
            Ok(End::OnTime) => None,
            // Each change of a CRD ends its watches, however soon it follows the last.
            Ok(End::Lapsed) => Some(PROBATION),
            _ => Some((PROBATION + 2 * began.elapsed()).min(MAX_DELAY)),
        };
        match (&end, kinds::builtin(&resource.kind)) {
            // When a CRD changes, its watches deliver objects pruned by the old schema, and then end.
            (Ok(End::Lapsed), None) => discovery.forget(&resource.kind),
            (Ok(End::Lapsed), Some(_)) => self.gap = self.position.take(),
            _ => {}
        }
        end
    }

    async fn open(&mut self, position: &str, lifetime: Duration) -> Result<Opened, End> {
        let (Lister { api, discovery, scope }, lifetime) = (self.lister, lifetime.as_secs());
        let mut query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={lifetime}&resourceVersion=");
        escape(position, &mut query);
        let mut call = Call::get("watch", scope.path(&query));
        if scope.metadata_only {
            call.accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        }
        api.open(&call).await.map_err(|error| match error {
            RequestError::Unsupported(_) => End::Unwatchable,
            RequestError::Busy(failure) => End::Busy(failure),
            error => discovery.explain_missing(&scope.resource, error.into()).into(),
        })
    }

    /// Takes in the events since a watch broke, if the server still has them. A list would not show the last state
    /// of what was deleted meanwhile, such as how a Job ended.
    async fn replay_gap(&mut self, timing: Timing) {
        let Some(position) = self.gap.clone() else { return };
        let replay = async {
            let opened = self.open(&position, REPLAY).await?;
            self.gap = None;
            self.follow(opened, timing).await
        };
        // However it ends, the list that follows decides.
        let _ = timeout(2 * REPLAY, replay).await;
    }

    /// Reads an open watch to its end.
    async fn follow(&mut self, Opened { mut body, sent }: Opened, timing: Timing) -> Result<End, End> {
        let mut partial = Vec::new();
        loop {
            let on_trial = self.trial.as_ref().map(|trial| trial.until.saturating_duration_since(Instant::now()));
            let (patience, written) = (on_trial.unwrap_or(timing.grace).min(timing.grace), self.pulse.written());
            let frame = tokio::select! {
                biased;
                _ = self.rewinds.changed() => return Ok(End::Rewound),
                frame = timeout(patience, body.frame()) => frame,
            };
            match frame {
                Ok(Some(frame)) => {
                    let frame = frame.map_err(|error| Failure::from(RequestError::connection(&*error)))?;
                    frame.data_ref().map_or(Ok(()), |bytes| self.read(bytes, &mut partial))?;
                }
                Ok(None) if timing.is_on_time(sent.elapsed()) => return Ok(End::OnTime),
                Ok(None) => return Ok(End::Lapsed),
                Err(_) if patience < timing.grace => self.proved(),
                Err(_) if timing.is_dead(sent.elapsed(), self.version, written) => return Ok(End::Silent),
                Err(_) => {}
            }
        }
    }

    /// Gives the position to watch from, which is empty for a kind that has none.
    async fn list(&mut self) -> Result<String, Failure> {
        let Lister { api, discovery, scope } = self.lister;
        let (sink, kind) = (&mut self.sink, &scope.resource.kind);
        self.rewinds.mark_unchanged();
        sink(Signal::Listing);
        let position = match self.listing {
            Listing::Objects => self.lister.pages(|version, items| sink(Signal::Page(version, items))).await?,
            Listing::PositionOnly if discovery.can_watch(kind) => self.lister.peek().await?.position,
            Listing::PositionOnly => String::new(),
        };
        sink(Signal::Listed);
        self.gap = None;
        let before = std::mem::replace(&mut self.version, position.parse().unwrap_or(0));
        if (1..before).contains(&self.version) {
            tracing::warn!(kind = kind.name, "the cluster has gone back in time, as after a restore; listed again");
        }
        self.timeline = self.timeline.after_list(before, self.version);
        if self.timeline == Timeline::Lost {
            let message = "the API server's watches are from before a restore of etcd; restart it";
            self.fail(&Failure::new(FailureKind::Transient, message));
            // The watches of kinds that lost nothing are just silent, and cannot tell.
            api.rewinds().send_replace(());
            self.rewinds.mark_unchanged();
        }
        Ok(self.position.insert(position).clone())
    }

    /// Handles each whole line, and leaves the rest in `partial`.
    fn read(&mut self, mut bytes: &[u8], partial: &mut Vec<u8>) -> Result<(), End> {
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

    fn handle(&mut self, line: &[u8]) -> Result<(), End> {
        let (r#type, object) = split(line)?;
        if r#type == "ERROR" {
            return Err(end_by_error(&serde_json::from_str(object).map_err(unreadable)?));
        }
        let item = Item::new(&self.lister.scope.resource.kind, object)?;
        if self.timeline != Timeline::Trusted {
            self.timeline = Timeline::Claimed(item.version);
            return Err(End::Rewound);
        }
        match r#type {
            "ADDED" | "MODIFIED" => (self.sink)(Signal::Changed(&item)),
            "DELETED" => (self.sink)(Signal::Deleted(&item)),
            _ if (1..self.version).contains(&item.version) => return Err(End::Rewound),
            _ => {}
        }
        // A server that fails each watch may still send a bookmark first.
        if r#type != "BOOKMARK" {
            self.proved();
        }
        (self.version, self.position) = (item.version, Some(item.position.into()));
        Ok(())
    }
}
