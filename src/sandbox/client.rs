//! Connecting to a sandbox's API server.

use anyhow::Result;
use std::path::Path;

/// A client for one of a sandbox's kubeconfigs. It uses no proxy and repeats no request.
pub async fn client(kubeconfig: &Path) -> Result<kube::Client> {
    let (transport, namespace) = crate::cluster::plain_transport(kubeconfig)?;
    Ok(kube::Client::new(transport, namespace))
}
