//! From a kubeconfig, or a pod's service account, to an HTTP client.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

pub(super) type Answer = UnsyncBoxBody<Bytes, BoxError>;
pub(super) type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Answer>, BoxError>;

#[derive(Debug, Clone)]
pub struct Connection {
    /// Else `KUBECONFIG`, `~/.kube/config`, or the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub request_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no usable kubeconfig: {0}; name one with --kubeconfig, or try rules without a cluster with `bylaw dev`")]
    Config(String),
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
}

/// A cluster as its configuration gives it, before any request.
pub(super) struct Endpoint {
    pub server: String,
    pub default_namespace: String,
    pub transport: Transport,
}

impl Connection {
    /// Reads the configuration on a thread of its own, since that reads files and may run a credential plugin.
    pub(super) async fn endpoint(&self) -> Result<Endpoint, ConnectError> {
        let (connection, runtime) = (self.clone(), Handle::current());
        let read = spawn_blocking(move || {
            let config = runtime.block_on(connection.config())?;
            let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
            let default_namespace = config.default_namespace.clone();
            let transport = transport(config).map_err(|error| ConnectError::Config(error.to_string()))?;
            Ok(Endpoint { server, default_namespace, transport })
        });
        read.await.map_err(|error| ConnectError::Config(error.to_string()))?
    }

    async fn config(&self) -> Result<Config, ConnectError> {
        let refuse = |error: &dyn std::error::Error| {
            ConnectError::Config(error.to_string().lines().next().unwrap_or_default().into())
        };
        let is_named = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let kubeconfig = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            // A kubeconfig that was asked for never gives way to another cluster.
            Err(_) if self.kubeconfig.is_none() && !is_named && std::env::var("KUBERNETES_SERVICE_HOST").is_ok() => {
                return Config::incluster().map_err(|error| refuse(&error));
            }
            read => read.map_err(|error| refuse(&error))?,
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| refuse(&error))
    }
}

/// kube's own layers, with TCP_NODELAY, and without its task in between or its retries, which are the queue's to decide.
pub(crate) fn transport(mut config: Config) -> Result<Transport, kube::Error> {
    let agent = http::HeaderValue::from_static(concat!("bylaw/", env!("CARGO_PKG_VERSION")));
    config.headers.push((http::header::USER_AGENT, agent));
    config.default_retry = false;
    if config.proxy_url.is_some() && !is_loopback(&config.cluster_url) {
        let client = kube::Client::try_from(config)?;
        return Ok(Transport::new(service_fn(move |request| {
            let client = client.clone();
            async move { Ok(client.send(request).await?.map(|body| body.map_err(BoxError::from).boxed_unsync())) }
        })));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        // Less than the 90 s after which the server closes an idle connection.
        .pool_idle_timeout(Duration::from_secs(80))
        .http1_max_buf_size(32 * 1024)
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Transport::new(
        service.map_response(|response| response.map(|body| body.map_err(BoxError::from).boxed_unsync())),
    ))
}

/// kubectl, too, goes to these directly whatever `HTTPS_PROXY` says.
fn is_loopback(server: &http::Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let by_variable = ["HTTPS_PROXY", "https_proxy"].iter().any(|name| std::env::var_os(name).is_some());
    by_variable && (host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback()))
}
