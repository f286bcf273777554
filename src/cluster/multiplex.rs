//! HTTP/2 connections that many lists and watches share.
//!
//! A client of hyper's keeps one connection to a host, where a watch beyond the server's limit on streams would wait for
//! ever. So there is a client for every so many.

use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use h2::Reason;
use http::request::Parts;
use http::{Request, Response, Uri};
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::Connection;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt, service_fn};

use super::dial::Connector;

/// On one connection. It is the least that RFC 9113 asks a server to allow, and what an API server allows by default.
const MAX_STREAMS: usize = 100;
/// What the server may send ahead of our reading, which bounds the memory of a stream and of a connection.
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 2 << 20;
/// A connection that dies takes many watches with it, so after this much silence it is pinged, and has as long to answer.
const PING: Duration = Duration::from_secs(10);

type Http2Connector = BoxCloneSyncService<Uri, <Connector as Service<Uri>>::Response, BoxError>;

/// One connection at a time, which hyper opens again when it ends. Each stream on it holds a clone.
pub(super) type Lane = Arc<Client<Http2Connector, Empty<Bytes>>>;

pub(super) struct Multiplexer {
    connector: Http2Connector,
    lanes: Mutex<Vec<Lane>>,
    /// Set once the server, or what stands before it, has declined HTTP/2.
    is_declined: Arc<AtomicBool>,
}

impl Multiplexer {
    /// The connector offers HTTP/2.
    pub fn new(connector: Connector) -> Multiplexer {
        let is_declined = Arc::new(AtomicBool::new(false));
        let shared = is_declined.clone();
        let connector = Http2Connector::new(service_fn(move |server: Uri| {
            let (opening, is_declined) = (connector.clone().oneshot(server).boxed(), shared.clone());
            async move {
                if !is_declined.load(Ordering::Relaxed) {
                    let stream = opening.await?;
                    if stream.connected().is_negotiated_h2() {
                        return Ok(stream);
                    }
                    is_declined.store(true, Ordering::Relaxed);
                }
                Err("the server does not speak HTTP/2".into())
            }
        }));
        Multiplexer { connector, lanes: Mutex::default(), is_declined }
    }

    /// Sends a request that has no body, unless HTTP/2 is declined. The lane is to be held until the answer ends.
    pub async fn send(&self, head: &Parts) -> Result<Option<(Response<Incoming>, Lane)>, Error> {
        let is_declined = || self.is_declined.load(Ordering::Relaxed);
        if is_declined() {
            return Ok(None);
        }
        let lane = self.lane();
        let mut retries = 0..3;
        loop {
            match lane.request(Request::from_parts(head.clone(), Empty::new())).await {
                Ok(response) => return Ok(Some((response, lane))),
                Err(_) if is_declined() => return Ok(None),
                Err(error) if was_turned_away(&error) && retries.next().is_some() => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn lane(&self) -> Lane {
        let mut lanes = self.lanes.lock();
        if let Some(roomy) = lanes.iter().find(|lane| Arc::strong_count(lane) <= MAX_STREAMS) {
            return roomy.clone();
        }
        let client = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_idle_timeout(None)
            .http2_only(true)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keep_alive_interval(PING)
            .http2_keep_alive_timeout(PING)
            .http2_keep_alive_while_idle(true)
            .build(self.connector.clone());
        let lane = Arc::new(client);
        lanes.push(lane.clone());
        lane
    }
}

/// Whether the server declined to begin a request. It sends clients away now and then, to spread them over its replicas.
fn was_turned_away(error: &(dyn std::error::Error + 'static)) -> bool {
    let reason = successors(Some(error), |it| it.source()).find_map(|it| it.downcast_ref::<h2::Error>()?.reason());
    matches!(reason, Some(Reason::NO_ERROR | Reason::REFUSED_STREAM))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_was_not_begun_is_sent_again() {
        for (reason, wanted) in [(Reason::NO_ERROR, true), (Reason::REFUSED_STREAM, true), (Reason::CANCEL, false)] {
            let error = anyhow::Error::from(h2::Error::from(reason)).context("an outer layer");
            assert_eq!(was_turned_away(error.as_ref()), wanted, "{reason}");
        }
    }
}
