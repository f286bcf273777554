//! What the engine is told at its start.

use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::Connection;

pub struct Options {
    pub rules: PathBuf,
    pub connection: Connection,
    /// The namespaces to serve; empty for all.
    pub namespaces: Vec<String>,
    pub shard: Option<String>,
    pub workers: usize,
    pub skip_crds: bool,
    pub election: Option<Election>,
    /// `HOST:PORT`, or `:PORT` for every interface.
    pub metrics_address: Option<String>,
    pub probe_address: Option<String>,
    /// The pod that this runs in.
    pub pod: Option<Pod>,
}

pub struct Election {
    /// The Lease's namespace; else the pod's, or the kubeconfig's.
    pub namespace: Option<String>,
    pub id: String,
    pub lease_duration: Duration,
}

pub struct Pod {
    pub namespace: Option<String>,
    pub name: String,
    pub uid: Option<String>,
}
