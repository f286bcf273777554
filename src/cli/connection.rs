//! The arguments that lead to a cluster.

use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::Connection;
use crate::rule::parse_duration;

#[derive(clap::Args)]
pub struct ConnectionArgs {
    /// Instead of $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How long the API server may take to answer a request
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    request_timeout: Duration,
}

impl ConnectionArgs {
    pub fn connection(&self) -> Connection {
        let (kubeconfig, context) = (self.kubeconfig.clone(), self.context.clone());
        Connection { kubeconfig, context, request_timeout: self.request_timeout }
    }
}

/// Reads a flag's duration.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let sane = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
    parse_duration(text)
        .ok()
        .filter(|duration| sane.contains(duration))
        .ok_or("give a time from 1s to 24h, such as 30s or 2m")
}
