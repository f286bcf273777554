//! From a kubeconfig, or a pod's service account, to an HTTP client.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{AuthError, Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use sha2::{Digest, Sha256};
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
    pub source: Source,
    pub loaded: Loaded,
}

/// Where a credential comes from.
#[derive(Clone)]
pub(super) struct Source {
    /// With the context that was current at the start; none for a pod's service account.
    kubeconfig: Option<Connection>,
    config: Config,
}

/// One reading of a credential.
pub(super) struct Loaded {
    pub transport: Transport,
    pub files: Files,
}

/// The files of a token or a client certificate, each with a digest of what it held.
#[derive(Clone)]
pub(super) struct Files(Vec<(PathBuf, Option<[u8; 32]>)>);

impl Files {
    fn read(paths: impl Iterator<Item = PathBuf>) -> Files {
        let digest = |path: &PathBuf| fs::read(path).ok().map(|bytes| Sha256::digest(bytes).into());
        Files(paths.map(|path| (path.clone(), digest(&path))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// It blocks. A file that is gone has not changed, since some are removed once they have been read.
    pub fn have_changed(&self) -> bool {
        let now = Files::read(self.0.iter().map(|(path, _)| path.clone()));
        now.0.iter().zip(&self.0).any(|((_, now), (_, then))| now.is_some() && now != then)
    }
}

impl Source {
    /// Reads the credential again, on a thread of its own. The cluster and the context stay those of the start.
    pub async fn load(&self) -> Result<Loaded, String> {
        let (Source { kubeconfig, mut config }, runtime) = (self.clone(), Handle::current());
        let read = spawn_blocking(move || {
            let now = kubeconfig.and_then(|connection| runtime.block_on(connection.source()).ok());
            if let Some(now) = now.filter(|now| now.config.cluster_url == config.cluster_url) {
                config.auth_info = now.config.auth_info;
            }
            load(config)
        });
        read.await.map_err(|_| "reading it panicked")?
    }
}

/// It blocks, since it reads files and may run a credential plugin.
fn load(mut config: Config) -> Result<Loaded, String> {
    let user = &mut config.auth_info;
    let paths = [&user.token_file, &user.client_certificate, &user.client_key];
    let files = Files::read(paths.into_iter().flatten().map(PathBuf::from));
    // kube would read the file on the runtime's thread, and prefer a token beside it, which cannot be renewed.
    if let Some(path) = user.token_file.take() {
        match fs::read_to_string(&path).as_deref().map(str::trim) {
            Ok("") | Err(_) if user.token.is_some() => {}
            Ok("") => return Err(format!("the token file {path} is empty")),
            Ok(token) => user.token = Some(token.into()),
            Err(error) => return Err(format!("cannot read the token file {path}: {error}")),
        }
    }
    match transport(config) {
        Ok(transport) => Ok(Loaded { transport, files }),
        // What a plugin printed may hold a credential.
        Err(kube::Error::Auth(AuthError::AuthExecRun { cmd, out })) => {
            let complaint = String::from_utf8_lossy(&out.stderr);
            Err(format!("the credential plugin {cmd} failed ({}) {}", out.status, complaint.trim()).trim().into())
        }
        Err(kube::Error::Auth(AuthError::AuthExecParse(_))) => {
            Err("the credential plugin's output is no ExecCredential".into())
        }
        Err(error) => Err(error.to_string()),
    }
}

impl Connection {
    /// Reads the configuration on a thread of its own, since that reads files and may run a credential plugin.
    pub(super) async fn endpoint(&self) -> Result<Endpoint, ConnectError> {
        let (connection, runtime) = (self.clone(), Handle::current());
        let read = spawn_blocking(move || {
            let source = runtime.block_on(connection.source())?;
            let config = source.config.clone();
            let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
            let default_namespace = config.default_namespace.clone();
            Ok(Endpoint { server, default_namespace, source, loaded: load(config).map_err(ConnectError::Config)? })
        });
        read.await.map_err(|error| ConnectError::Config(error.to_string()))?
    }

    async fn source(&self) -> Result<Source, ConnectError> {
        let refuse = |error: &dyn std::error::Error| {
            ConnectError::Config(error.to_string().lines().next().unwrap_or_default().into())
        };
        let is_named = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let kubeconfig = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            // A kubeconfig that was asked for never gives way to another cluster.
            Err(_) if self.kubeconfig.is_none() && !is_named && std::env::var("KUBERNETES_SERVICE_HOST").is_ok() => {
                return Ok(Source { kubeconfig: None, config: Config::incluster().map_err(|error| refuse(&error))? });
            }
            read => read.map_err(|error| refuse(&error))?,
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let context = self.context.clone().or(kubeconfig.current_context.clone());
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| refuse(&error))?;
        Ok(Source { kubeconfig: Some(Connection { context, ..self.clone() }), config })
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
