//! A copy of the parts of a cluster that have been asked for: each listed once, or followed with a watch.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::cluster::{Cache, Client, Index, Informer, Mode, Scope};
use crate::object::Failure;

pub struct Mirror {
    client: Client,
    mode: Mode,
    changes: Arc<Notify>,
    informers: Mutex<HashMap<(Scope, Index), Entry>>,
}

/// The objects of one scope.
pub(super) type Shared = Arc<Mutex<Cache>>;

struct Entry {
    informer: Arc<Informer>,
    /// Whether it was asked for since the last [`Mirror::changed`].
    is_used: bool,
}

impl Mirror {
    /// Each scope stays as it was when first asked for.
    pub fn listing(client: Client) -> Mirror {
        Mirror { client, mode: Mode::ListOnce, changes: Arc::default(), informers: Mutex::default() }
    }

    /// Each scope is kept current.
    pub fn following(client: Client) -> Mirror {
        Mirror { mode: Mode::WatchStrictly, ..Mirror::listing(client) }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Waits for a change in a scope that was asked for since the last wait. The others are no longer followed.
    pub async fn changed(&self) {
        self.informers.lock().retain(|_, entry| std::mem::take(&mut entry.is_used));
        self.changes.notified().await;
    }

    /// The objects of a scope, once they have been listed.
    pub(super) async fn cache(&self, scope: Scope, index: Index) -> Result<Shared, Failure> {
        let informer = self.informer(scope, index);
        informer.synced().await?;
        Ok(informer.cache().clone())
    }

    fn informer(&self, scope: Scope, index: Index) -> Arc<Informer> {
        let mut informers = self.informers.lock();
        let entry = informers.entry((scope, index)).or_insert_with_key(|(scope, _)| {
            let changes = self.changes.clone();
            let informer = Informer::start(&self.client, scope.clone(), self.mode, Cache::new(index), move |_| {
                changes.notify_one()
            });
            Entry { informer: Arc::new(informer), is_used: true }
        });
        entry.is_used = true;
        entry.informer.clone()
    }
}
