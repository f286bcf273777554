//! Running the queue's jobs while this replica leads.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::Instant;

use super::Engine;
use super::queue::{Done, Key};
use super::served::Served;
use super::visit::visit;

/// A plan that computes for this long at a stretch marks its rule as slow.
const SLOW_STRETCH: Duration = Duration::from_millis(100);
const SLOW_FOR: Duration = Duration::from_secs(60);

/// Never ends. Dropping it ends the jobs.
pub async fn work(engine: &Arc<Engine>) {
    loop {
        engine.until_leading(true).await;
        engine.queue.open();
        engine.all_served().iter().for_each(|served| served.start(engine));
        let mut jobs = JoinSet::new();
        let dispatch = async {
            loop {
                let key = engine.queue.next().await;
                while jobs.try_join_next().is_some() {}
                jobs.spawn(job(engine.clone(), key));
            }
        };
        tokio::select! {
            () = engine.until_leading(false) => {}
            () = dispatch => {}
        }
        engine.queue.close();
        jobs.shutdown().await;
        engine.queue.clear();
        // What a leader remembers is out of date once another has led.
        engine.all_served().iter().for_each(|served| served.ledger.lock().clear());
    }
}

async fn job(engine: Arc<Engine>, key: Key) {
    let served = engine.served.lock().get(&key.rule).cloned();
    let done = match served {
        None => Some(Done::default()),
        Some(served) if served.slow_until.lock().is_some_and(|until| Instant::now() < until) => {
            on_own_thread(engine.clone(), served, key.clone()).await
        }
        Some(served) => timed(&engine, &served, &key).await,
    };
    let done = done.unwrap_or_else(|| {
        tracing::error!(rule = &*key.rule, parent = %key.parent, "a plan panicked, which is a bug in bylaw");
        Done { failed: true, ..Done::default() }
    });
    engine.queue.finish(key, done);
}

/// None if it panics.
async fn timed(engine: &Engine, served: &Served, key: &Key) -> Option<Done> {
    let mut visit = Box::pin(AssertUnwindSafe(visit(engine, served, key)).catch_unwind());
    let result = poll_fn(|context| {
        let began = Instant::now();
        let poll = visit.as_mut().poll(context);
        if began.elapsed() > SLOW_STRETCH {
            *served.slow_until.lock() = Some(Instant::now() + SLOW_FOR);
        }
        poll
    });
    result.await.ok()
}

async fn on_own_thread(engine: Arc<Engine>, served: Arc<Served>, key: Key) -> Option<Done> {
    let _thread = served.slow_threads.acquire().await;
    // A blocking task cannot be aborted, so it watches for the end of this one.
    let (_alive, ended) = oneshot::channel::<()>();
    let (runtime, served) = (Handle::current(), served.clone());
    let plan = async move {
        tokio::select! {
            biased;
            _ = ended => None,
            done = timed(&engine, &served, &key) => done,
        }
    };
    spawn_blocking(move || runtime.block_on(plan)).await.ok()?
}
