//! Opening a connection to the API server: TCP, a proxy's handshake, and TLS.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream, ResolveServerName,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::Config;
use rustls::ClientConfig;
use rustls::sign::CertifiedKey;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::error::deepest_cause;
use super::proxy::{Protocol, Proxy};
use super::tls;

/// Gives a stream to the server's port, which may lead through a proxy, and through TLS to that.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
pub(super) type Connector = HttpsConnector<Route>;

pub(super) struct Dialer {
    proxy: Option<Proxy>,
    /// As in kubectl, a proxy's certificate too is judged by the cluster's settings.
    tls: ClientConfig,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

impl Dialer {
    pub fn new(cluster: &Config, proxy: Option<Proxy>, certificate: Option<CertifiedKey>) -> Result<Dialer, String> {
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match &cluster.tls_server_name {
            None => Arc::new(DefaultServerNameResolver::default()),
            Some(name) => Arc::new(FixedServerNameResolver::new(
                name.clone().try_into().map_err(|_| format!("the tls-server-name `{name}` is no host's name"))?,
            )),
        };
        let is_secure = |url: &Uri| url.scheme_str() == Some("https");
        let has_tls = is_secure(&cluster.cluster_url) || proxy.as_ref().is_some_and(|proxy| is_secure(&proxy.url));
        let tls = if has_tls { tls::config(cluster, certificate)? } else { tls::unused()? };
        Ok(Dialer { proxy, tls, server_name })
    }

    /// A connector that offers the server these protocols.
    pub fn offering(&self, protocols: &[&str]) -> Connector {
        self.secure(self.route(), protocols)
    }

    fn secure<T>(&self, connector: T, protocols: &[&str]) -> HttpsConnector<T> {
        let mut tls = self.tls.clone();
        tls.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        HttpsConnector::new(connector, tls, false, self.server_name.clone())
    }

    fn route(&self) -> Route {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let Some(Proxy { url, protocol }) = self.proxy.clone() else {
            return Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
        };
        let route = match protocol {
            Protocol::Socks(login) => {
                let mut socks = SocksV5::new(url.clone(), tcp);
                if let Some((user, password)) = login {
                    socks = socks.with_auth(user, password);
                }
                Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
            }
            Protocol::Connect(login) => {
                let mut tunnel = Tunnel::new(url.clone(), self.secure(tcp, &["http/1.1"]));
                if let Some(login) = login {
                    tunnel = tunnel.with_auth(login);
                }
                Route::new(tunnel.map_err(BoxError::from))
            }
        };
        let name = url.to_string().trim_end_matches('/').to_owned();
        let blame = move |error: BoxError| format!("the proxy {name}: {}", deepest_cause(&*error)).into();
        Route::new(route.map_request(with_port).map_err(blame))
    }
}

/// hyper's proxies take 443 for a missing port, whatever the scheme.
fn with_port(server: Uri) -> Uri {
    match (server.scheme_str(), server.host(), server.port()) {
        (Some("http"), Some(host), None) => format!("http://{host}:80").parse().unwrap_or(server),
        _ => server,
    }
}
