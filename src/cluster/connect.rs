//! From a kubeconfig, or a pod's service account, to an HTTP client.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use k8s_openapi::jiff::Timestamp;
use kube::Config;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::dial::Dialer;
use super::identity::{self, Identity};
use super::kubeconfig::{self, Selection};
use super::proxy::Proxy;
use super::transport::{Transport, transport};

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
    /// Its files and the context of the start; none for a pod's service account.
    kubeconfig: Option<(Vec<PathBuf>, String)>,
    config: Config,
    proxy: Option<Proxy>,
}

/// One reading of a credential.
pub(super) struct Loaded {
    pub transport: Transport,
    pub files: Files,
    pub expires: Option<Timestamp>,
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
    fn read(paths: Vec<PathBuf>, selection: Selection) -> Source {
        Source { kubeconfig: Some((paths, selection.context)), config: selection.config, proxy: selection.proxy }
    }

    /// Reads the credential again, on a thread of its own. The cluster and the context stay those of the start.
    pub async fn load(&self) -> Result<Loaded, String> {
        let mut source = self.clone();
        let read = spawn_blocking(move || {
            let now = source.kubeconfig.as_ref().and_then(|(paths, context)| {
                kubeconfig::select(kubeconfig::read(paths).ok()?, Some(context), |_| None).ok()
            });
            if let Some(now) = now.filter(|now| now.config.cluster_url == source.config.cluster_url) {
                source.config.auth_info = now.config.auth_info;
            }
            source.load_now()
        });
        read.await.map_err(|_| "reading it panicked")?
    }

    /// It blocks, since it reads files and may run a credential plugin.
    fn load_now(&self) -> Result<Loaded, String> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        let paths = [&user.token_file, &user.client_certificate, &user.client_key];
        let files = Files::read(paths.into_iter().flatten().map(PathBuf::from));
        let Identity { certificate, expires } = identity::settle(user)?;
        let dialer = Dialer::new(&config, self.proxy.clone(), certificate)?;
        let transport = transport(config, &dialer).map_err(|error| match error {
            // What it printed may hold a credential.
            kube::Error::Auth(kube::client::AuthError::AuthExecRun { cmd, out }) => {
                format!("the auth-provider's command {cmd} failed ({})", out.status)
            }
            error => error.to_string().lines().next().unwrap_or_default().into(),
        })?;
        Ok(Loaded { transport, files, expires })
    }
}

impl Connection {
    /// Reads the configuration on a thread of its own, since that reads files and may run a credential plugin.
    pub(super) async fn endpoint(&self) -> Result<Endpoint, ConnectError> {
        let connection = self.clone();
        let read = spawn_blocking(move || {
            let source = connection.source()?;
            let server = source.config.cluster_url.to_string().trim_end_matches('/').to_owned();
            let default_namespace = source.config.default_namespace.clone();
            Ok(Endpoint { server, default_namespace, loaded: source.load_now()?, source })
        });
        read.await.unwrap_or_else(|error| Err(error.to_string())).map_err(ConnectError::Config)
    }

    fn source(&self) -> Result<Source, String> {
        let mut paths = Vec::from_iter(self.kubeconfig.clone());
        if paths.is_empty() {
            let listed = env::var_os("KUBECONFIG").unwrap_or_default();
            paths.extend(env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()));
        }
        // A kubeconfig that was asked for never gives way to another cluster.
        let may_be_pod = paths.is_empty() && self.context.is_none() && env::var("KUBERNETES_SERVICE_HOST").is_ok();
        if paths.is_empty() {
            paths.push(env::home_dir().unwrap_or_default().join(".kube/config"));
        }
        let merged = kubeconfig::read(&paths);
        if may_be_pod && !merged.as_ref().is_ok_and(|merged| !merged.clusters.is_empty()) {
            let config = Config::incluster().map_err(|error| format!("this pod's service account: {error}"))?;
            return Ok(Source { kubeconfig: None, config, proxy: None });
        }
        let selection = kubeconfig::select(merged?, self.context.as_deref(), |name| env::var(name).ok())?;
        Ok(Source::read(paths, selection))
    }
}

/// A transport for a kubeconfig's current context that takes no proxy from the environment, and its namespace. It blocks.
pub(crate) fn plain_transport(path: &Path) -> Result<(Transport, String), ConnectError> {
    let load = || {
        let paths = vec![path.to_owned()];
        let selection = kubeconfig::select(kubeconfig::read(&paths)?, None, |_| None)?;
        let source = Source::read(paths, selection);
        Ok((source.load_now()?.transport, source.config.default_namespace))
    };
    load().map_err(ConnectError::Config)
}
