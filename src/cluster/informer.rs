//! A cache of one scope, and the supervised task that fills it. The engine, `status` and `diff` all read through one.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::backoff::patiently;
use super::cache::Cache;
use super::client::Client;
use super::reflector::{Listing, Signal};
use super::scope::Scope;
use super::store::{Health, Mode, Notice, Store};
use super::task::{Restart, Task};
use crate::object::{Failure, Object};

/// Dropping it ends its list or watch. If that crashes, the informer is failed until it has listed again.
pub(crate) struct Informer {
    scope: Scope,
    store: Arc<Store>,
    _task: Task,
}

impl Informer {
    /// Starts to fill the cache. `handler` is called with the cache locked, so it must not lock it.
    pub fn start(
        client: &Client,
        scope: Scope,
        mode: Mode,
        cache: Cache,
        handler: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Informer {
        let store = Arc::new(Store::new(scope.resource.kind.clone(), mode, cache, handler));
        let name = format!("watch of {}", scope.resource.kind);
        let restart = if mode == Mode::ListOnce { Restart::OnPanic } else { Restart::Always };
        let (client, listed) = (client.clone(), scope.clone());
        let task = supervise(name, restart, &store, move |store| fill(client.clone(), listed.clone(), mode, store));
        Informer { scope, store, _task: task }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn cache(&self) -> &Arc<Mutex<Cache>> {
        self.store.cache()
    }

    /// Follows the informer's health.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.store.health()
    }

    /// Waits for the first list, and tells whether the cache can be relied on now.
    pub async fn synced(&self) -> Result<(), Failure> {
        self.store.synced().await
    }

    /// Whether its watch has been failing or silent for some time, though the cache may still serve.
    pub fn is_impaired(&self) -> bool {
        self.store.is_impaired()
    }

    /// Takes in the reply to a write of this kind, if it is in scope, so that the next read need not wait for the watch.
    pub fn overlay(&self, object: &Arc<Object>) {
        let meta = object.meta();
        if self.scope.covers(&object.name) && self.scope.selector.matches(|key| meta.label(key)) {
            self.store.overlay(object);
        }
    }
}

fn supervise<F: Future<Output = ()> + Send>(
    name: String,
    restart: Restart,
    store: &Arc<Store>,
    mut fill: impl FnMut(Arc<Store>) -> F + Send + 'static,
) -> Task {
    let (filled, crashed) = (store.clone(), store.clone());
    Task::supervised(name, restart, move || fill(filled.clone()), move |crash| crashed.crashed(crash))
}

/// Always begins with a list.
async fn fill(client: Client, scope: Scope, mode: Mode, store: Arc<Store>) {
    let listing = match mode {
        Mode::ListOnce => return list_once(&client, &scope, &store).await,
        Mode::Watch | Mode::WatchStrictly => Listing::Objects,
        Mode::WatchUncached => Listing::PositionOnly,
    };
    client.reflect(&scope, listing, store.pulse(), |signal| store.absorb(&signal)).await;
}

async fn list_once(client: &Client, scope: &Scope, store: &Store) {
    let list = || {
        store.absorb(&Signal::Listing);
        client.pages(scope, |version, items| store.absorb(&Signal::Page(version, items)))
    };
    match patiently(list).await {
        Ok(_) => store.absorb(&Signal::Listed),
        Err(failure) => store.absorb(&Signal::Failed(&failure)),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::sleep;

    use super::*;
    use crate::cluster::cache::Index;
    use crate::cluster::list::Item;
    use crate::kinds::Kind;

    const SECOND: Duration = Duration::from_secs(1);

    fn list(store: &Store, name: &str) {
        let kind = Kind::new("v1", "Pod");
        let json = format!(r#"{{"metadata": {{"name": "{name}", "resourceVersion": "1"}}}}"#);
        let items = [Item::new(&kind, &json).unwrap()];
        [Signal::Listing, Signal::Page(1, &items), Signal::Listed].iter().for_each(|signal| store.absorb(signal));
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_panics_is_failed_until_it_has_listed_again_and_its_readers_are_told() {
        let told = Arc::new(Mutex::new(Vec::new()));
        let noted = told.clone();
        let handler = move |notice: Notice| match notice {
            Notice::Changed(shift) if shift.gone => noted.lock().push(format!("-{}", shift.new.name)),
            Notice::Changed(shift) => noted.lock().push(shift.new.name.to_string()),
            Notice::Resync(_) => noted.lock().push("resync".into()),
            _ => {}
        };
        let store = Arc::new(Store::new(Kind::new("v1", "Pod"), Mode::Watch, Cache::new(Index::None), handler));
        let mut names = ["a", "b"].into_iter();
        let _task = supervise("test".into(), Restart::Always, &store, move |store| {
            let name = names.next().unwrap();
            async move {
                sleep(10 * SECOND).await;
                list(&store, name);
                sleep(10 * SECOND).await;
                assert_ne!(name, "a", "on purpose");
                std::future::pending().await
            }
        });
        assert_eq!(store.synced().await, Ok(()));
        sleep(15 * SECOND).await;
        assert!(store.synced().await.is_err());
        sleep(15 * SECOND).await;
        assert_eq!(store.synced().await, Ok(()));
        assert_eq!(*told.lock(), ["a", "resync", "b", "-a", "resync"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_before_the_first_list_leaves_no_reader_waiting() {
        let store = Arc::new(Store::new(Kind::new("v1", "Pod"), Mode::ListOnce, Cache::new(Index::None), |_| {}));
        let _task = supervise("test".into(), Restart::OnPanic, &store, |_| async { panic!("on purpose") });
        assert!(store.synced().await.is_err());
    }
}
