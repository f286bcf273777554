//! Moving a slow rule's reconciles off the runtime's thread, which all rules share.

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::Instant;
use tracing::Instrument;

/// Work that computes for this long at a stretch marks its rule as slow.
const SLOW_STRETCH: Duration = Duration::from_millis(100);
const SLOW_FOR: Duration = Duration::from_secs(60);
/// How many of a slow rule's parents are reconciled at once, each on a thread of its own.
const THREADS: usize = 2;

pub struct Offload {
    slow_until: Mutex<Option<Instant>>,
    threads: Semaphore,
}

impl Offload {
    pub fn new() -> Offload {
        Offload { slow_until: Mutex::new(None), threads: Semaphore::new(THREADS) }
    }

    /// Runs `work` in place or, while the rule is slow, on another thread. Either way its panic reaches the caller.
    pub async fn run<T: Send + 'static>(
        self: Arc<Self>,
        work: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> T {
        if self.slow_until.lock().is_none_or(|until| Instant::now() >= until) {
            return self.timed(work).await;
        }
        let _thread = self.threads.acquire().await;
        // A blocking task cannot be aborted, so it watches for the end of this one.
        let (_alive, ended) = oneshot::channel::<()>();
        let (runtime, offload) = (Handle::current(), self.clone());
        let work = async move {
            tokio::select! {
                biased;
                _ = ended => None,
                output = offload.timed(work) => Some(output),
            }
        };
        let work = work.in_current_span();
        match spawn_blocking(move || runtime.block_on(work)).await.map_err(JoinError::try_into_panic) {
            Ok(Some(output)) => output,
            Err(Ok(panic)) => resume_unwind(panic),
            // The runtime is shutting down.
            Ok(None) | Err(Err(_)) => std::future::pending().await,
        }
    }

    async fn timed<T>(&self, mut work: Pin<Box<impl Future<Output = T>>>) -> T {
        let timed = poll_fn(|context| {
            let began = Instant::now();
            let poll = work.as_mut().poll(context);
            if began.elapsed() > SLOW_STRETCH {
                *self.slow_until.lock() = Some(Instant::now() + SLOW_FOR);
            }
            poll
        });
        timed.await
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use tokio::time::advance;

    use super::*;
    use crate::cluster::{Crash, catch_panic};

    #[tokio::test(start_paused = true)]
    async fn a_slow_rule_runs_on_another_thread_for_a_while_and_its_panic_still_reaches_the_caller() {
        let offload = Arc::new(Offload::new());
        let thread = || offload.clone().run(Box::pin(async { thread::current().id() }));
        assert_eq!(thread().await, thread::current().id());

        // The clock moves within one poll, as it does under a long computation.
        offload.clone().run(Box::pin(advance(2 * SLOW_STRETCH))).await;
        assert_ne!(thread().await, thread::current().id());
        let panicking = offload.clone().run(Box::pin(async { panic!("on purpose") }));
        assert_eq!(catch_panic::<()>(panicking).await, Err(Crash::Panicked));

        advance(SLOW_FOR).await;
        assert_eq!(thread().await, thread::current().id());
    }
}
