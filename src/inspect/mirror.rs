//! A copy of the parts of a cluster that have been asked for: each listed once, or followed with a watch.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;

use crate::cluster::{Cache, Client, Index, Scope, Signal};
use crate::object::Failure;

pub struct Mirror {
    client: Client,
    follows: bool,
    changes: Arc<Notify>,
    feeds: Mutex<HashMap<(Scope, u8), Feed>>,
}

/// The objects of one scope.
pub(super) type Shared = Arc<Mutex<Cache>>;

struct Feed {
    cache: Shared,
    /// None until the first list has ended.
    state: watch::Receiver<Option<Result<(), Failure>>>,
    task: AbortHandle,
    used: bool,
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Mirror {
    /// Each scope stays as it was when first asked for.
    pub fn listing(client: Client) -> Mirror {
        Mirror { client, follows: false, changes: Arc::default(), feeds: Mutex::default() }
    }

    /// Each scope is kept current.
    pub fn following(client: Client) -> Mirror {
        Mirror { follows: true, ..Mirror::listing(client) }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Waits for a change in a scope that was asked for since the last wait. The others are no longer followed.
    pub async fn changed(&self) {
        self.feeds.lock().retain(|_, feed| std::mem::take(&mut feed.used));
        self.changes.notified().await;
    }

    pub(super) async fn cache(&self, scope: Scope, index: Index) -> Result<Shared, Failure> {
        let (cache, mut state) = {
            let mut feeds = self.feeds.lock();
            let feed = feeds.entry((scope, index as u8)).or_insert_with_key(|(scope, _)| self.start(scope, index));
            feed.used = true;
            (feed.cache.clone(), feed.state.clone())
        };
        let state = state.wait_for(Option::is_some).await.ok().and_then(|state| state.clone());
        state.transpose().map(|_| cache)
    }

    fn start(&self, scope: &Scope, index: Index) -> Feed {
        let (cache, (tell, state)) = (Arc::new(Mutex::new(Cache::new(index))), watch::channel(None));
        let (filled, changes) = (cache.clone(), self.changes.clone());
        let (client, scope, follows) = (self.client.clone(), scope.clone(), self.follows);
        let task = tokio::spawn(async move {
            let absorb = |signal: &Signal| filled.lock().absorb(signal, &mut |_| changes.notify_one());
            let settle = |result: Result<(), Failure>| {
                if tell.send_replace(Some(result.clone())).is_some_and(|before| before != result) {
                    changes.notify_one();
                }
            };
            if !follows {
                let list = || client.pages(&scope, |version, items| absorb(&Signal::Page(version, items)));
                return settle(super::patiently(list).await.map(drop));
            }
            let sink = |signal: Signal| match signal {
                Signal::Watching => settle(Ok(())),
                Signal::Failed(failure) => settle(Err(failure.clone())),
                other => absorb(&other),
            };
            client.follow(&scope, true, sink).await;
        });
        Feed { cache, state, task: task.abort_handle(), used: true }
    }
}
