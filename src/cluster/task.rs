//! Background tasks whose panic, or early end, is logged and acted on.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::backoff::Backoff;

const MAX_RESTART_DELAY: Duration = Duration::from_secs(30);

/// How a task failed. It holds nothing of a panic's message, which may quote a Secret.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum Crash {
    #[error("panicked")]
    Panicked,
    #[error("ended")]
    Ended,
}

/// When a task is started again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Restart {
    /// Whenever it stops, since it should run for ever.
    Always,
    /// Only after a panic, since it has an end.
    OnPanic,
}

/// Runs `work`, and turns its panic into an error.
pub(crate) fn catch_panic<T>(work: impl Future<Output = T>) -> impl Future<Output = Result<T, Crash>> {
    AssertUnwindSafe(work).catch_unwind().map(|result| result.map_err(|_| Crash::Panicked))
}

/// Runs short work that nothing waits for or depends on, and logs its panic.
pub(crate) fn spawn_logged(name: &'static str, work: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(async move {
        if let Err(crash) = catch_panic(work).await {
            tracing::error!(task = name, "a task {crash}, which is a bug in bylaw");
        }
    });
}

/// A task that is restarted, with backoff, when it crashes. Dropping this ends it.
pub(crate) struct Task(AbortHandle);

impl Task {
    /// Runs what `start` gives. After each crash it calls `on_crash`, waits, and calls `start` again.
    pub fn supervised<F: Future<Output = ()> + Send>(
        name: String,
        restart: Restart,
        mut start: impl FnMut() -> F + Send + 'static,
        mut on_crash: impl FnMut(Crash) + Send + 'static,
    ) -> Task {
        let supervise = async move {
            let mut backoff = Backoff::up_to(MAX_RESTART_DELAY);
            loop {
                let began = Instant::now();
                let crash = match catch_panic(async { start().await }).await {
                    Ok(()) if restart == Restart::OnPanic => return,
                    Ok(()) => Crash::Ended,
                    Err(crash) => crash,
                };
                tracing::error!(task = name, "a task {crash}, which is a bug in bylaw; restarting it");
                // Whatever broke the task may break this too, which must not prevent the restart.
                if let Err(crash) = catch_panic(async { on_crash(crash) }).await {
                    tracing::error!(task = name, "reporting a task's failure {crash}");
                }
                if began.elapsed() > MAX_RESTART_DELAY {
                    backoff.reset();
                }
                backoff.wait().await;
            }
        };
        Task(tokio::spawn(supervise).abort_handle())
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use tokio::time::sleep;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    type Crashes = Arc<Mutex<Vec<(Crash, Instant)>>>;

    /// Supervises `attempt`, which is given its number, from 1.
    fn supervise<F>(restart: Restart, attempt: fn(u32) -> F) -> (Task, Crashes)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (crashes, mut attempts) = (Crashes::default(), 0);
        let noted = crashes.clone();
        let start = move || {
            attempts += 1;
            attempt(attempts)
        };
        let note = move |crash| noted.lock().push((crash, Instant::now()));
        (Task::supervised("test".into(), restart, start, note), crashes)
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_restarts_any_task_and_an_end_only_one_that_should_run_for_ever() {
        let attempt = |number| async move {
            match number {
                1 => panic!("on purpose"),
                2 => {}
                _ => std::future::pending().await,
            }
        };
        for (restart, wanted) in
            [(Restart::Always, vec![Crash::Panicked, Crash::Ended]), (Restart::OnPanic, vec![Crash::Panicked])]
        {
            let (task, crashes) = supervise(restart, attempt);
            sleep(HOUR).await;
            assert_eq!(crashes.lock().iter().map(|(crash, _)| *crash).collect::<Vec<_>>(), wanted);
            assert_eq!(task.is_finished(), restart == Restart::OnPanic);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn restarts_back_off_start_afresh_after_a_long_run_and_stop_when_the_task_is_dropped() {
        let (task, crashes) = supervise(Restart::Always, |number| async move {
            if number == 15 {
                sleep(HOUR).await;
            }
        });
        sleep(2 * HOUR).await;
        let gaps: Vec<_> = crashes.lock().windows(2).map(|pair| pair[1].1 - pair[0].1).collect();
        assert!(gaps[0] < Duration::from_millis(100) && gaps[14] < Duration::from_millis(100), "{gaps:?}");
        assert!(gaps[12] > MAX_RESTART_DELAY / 2, "{gaps:?}");

        drop(task);
        sleep(HOUR).await;
        assert_eq!(crashes.lock().len(), gaps.len() + 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_while_a_crash_is_reported_does_not_prevent_the_restart() {
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let start = move || {
            started.send(()).unwrap();
            std::future::ready(())
        };
        let _task = Task::supervised("test".into(), Restart::Always, start, |_| panic!("on purpose"));
        assert_eq!([starts.recv().await, starts.recv().await], [Some(()); 2]);
    }
}
