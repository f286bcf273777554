//! The HTTP endpoints for probes and for Prometheus.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use super::readiness::Readiness;
use crate::cluster::spawn_logged;

const PLAIN: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Listens on an address. `:PORT` is every interface, of IPv6 too where there is that.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    if !address.starts_with(':') {
        return TcpListener::bind(address).await;
    }
    match TcpListener::bind(format!("[::]{address}")).await {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => TcpListener::bind(format!("0.0.0.0{address}")).await,
        bound => bound,
    }
}

/// Serves `/healthz` and `/readyz`, for ever.
pub async fn serve_probes(listener: TcpListener, readiness: Readiness) {
    let answer = move |path: &str| match path {
        "/readyz" if !readiness.is_ready() => Some((StatusCode::SERVICE_UNAVAILABLE, PLAIN, "starting\n".into())),
        "/readyz" | "/healthz" => Some((StatusCode::OK, PLAIN, "ok\n".into())),
        _ => None,
    };
    serve(listener, answer).await;
}

/// Serves what `scrape` gives at `/metrics`, for ever.
pub async fn serve_metrics(listener: TcpListener, scrape: impl Fn() -> String + Clone + Send + Sync + 'static) {
    serve(listener, move |path| (path == "/metrics").then(|| (StatusCode::OK, OPEN_METRICS, scrape()))).await;
}

/// Never ends. `answer` gives the status, the content's type and the content for a path that it knows.
async fn serve(
    listener: TcpListener,
    answer: impl Fn(&str) -> Option<(StatusCode, &'static str, String)> + Clone + Send + Sync + 'static,
) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, say.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request| {
            let (status, content_type, content) =
                answer(request.uri().path()).unwrap_or((StatusCode::NOT_FOUND, PLAIN, "not found\n".into()));
            let mut response = Response::new(content);
            *response.status_mut() = status;
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
            std::future::ready(Ok::<_, Infallible>(response))
        });
        // The timer closes a connection that sends no request.
        let connection = http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
        // A connection's error, such as a hang-up, is its client's business.
        spawn_logged("HTTP connection", async move { drop(connection.await) });
    }
}
