//! The operator: it follows the rules' files and the cluster, and carries plans out.

mod activate;
mod crds;
mod events;
mod leader;
mod metrics;
mod queue;
mod readers;
mod reload;
mod retire;
mod rollout;
mod roster;
mod run;
mod served;
mod server;
mod visit;
mod watches;
mod workers;
mod world;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use crds::breaking_changes;
pub use run::{RunError, run};

use crate::cluster::{Client, Connection};
use crate::object::Selector;
use crate::object::stamp::SHARD_LABEL;

pub struct Options {
    pub rules: PathBuf,
    pub connection: Connection,
    /// Empty for all.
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
    /// Else the pod's, or the kubeconfig's.
    pub namespace: Option<String>,
    pub id: String,
    pub lease_duration: Duration,
}

pub struct Pod {
    pub namespace: Option<String>,
    pub name: String,
    pub uid: Option<String>,
}

/// What the engine's tasks share.
struct Engine {
    options: Options,
    /// Writes only while this replica leads.
    client: Client,
    /// For what a standby writes too: the Lease, and Events on its own pod.
    unfenced: Client,
    leading: watch::Sender<bool>,
    queue: Arc<queue::Queue>,
    watches: watches::Watches,
    /// The rules that are running, by name.
    served: Mutex<BTreeMap<Arc<str>, Arc<served::Served>>>,
    /// Why a rule that compiled is not running as written, by its name.
    troubles: Mutex<BTreeMap<String, String>>,
    metrics: metrics::Metrics,
}

impl Engine {
    /// Narrows a selector to this shard.
    fn in_shard(&self, selector: Selector) -> Selector {
        selector.and(SHARD_LABEL, self.options.shard.as_deref())
    }

    fn all_served(&self) -> Vec<Arc<served::Served>> {
        self.served.lock().values().cloned().collect()
    }

    async fn until_leading(&self, leading: bool) {
        // The sender is ours, so the channel is never closed.
        let _ = self.leading.subscribe().wait_for(|now| *now == leading).await;
    }
}

/// A task that ends when this is dropped.
struct Task(tokio::task::AbortHandle);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
