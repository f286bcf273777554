//! Connecting to a sandbox's API server.

use anyhow::Result;
use kube::config::{KubeConfigOptions, Kubeconfig};
use std::path::Path;

/// A client for one of a sandbox's kubeconfigs. It uses no proxy and repeats no request.
pub async fn client(kubeconfig: &Path) -> Result<kube::Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    let namespace = config.default_namespace.clone();
    Ok(kube::Client::new(crate::cluster::transport(config)?, namespace))
}
