//! The tasks that the engine cannot do without. If one panics or ends, the process stops, so that it is started afresh.

use tokio::task::JoinSet;

use crate::cluster::{Crash, catch_panic};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the {task} {crash}, which is a bug in bylaw")]
pub struct TaskFailure {
    task: &'static str,
    crash: Crash,
}

/// Runs work that should never stop. If it does, this logs that and returns how.
pub async fn essential(task: &'static str, work: impl Future<Output = ()>) -> TaskFailure {
    let crash = catch_panic(work).await.err().unwrap_or(Crash::Ended);
    tracing::error!(task, "a task {crash}, which is a bug in bylaw; exiting");
    TaskFailure { task, crash }
}

/// Some [`essential`] tasks. Dropping it ends them.
#[derive(Default)]
pub struct Supervisor(JoinSet<TaskFailure>);

impl Supervisor {
    pub fn spawn(&mut self, task: &'static str, work: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(essential(task, work));
    }

    /// Waits for the first task to fail.
    pub async fn failure(&mut self) -> TaskFailure {
        match self.0.join_next().await {
            Some(joined) => joined.unwrap_or(TaskFailure { task: "supervisor", crash: Crash::Panicked }),
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_or_ends_is_named_and_nothing_else_is_a_failure() {
        let (mut supervisor, hour) = (Supervisor::default(), Duration::from_secs(3600));
        assert!(timeout(hour, supervisor.failure()).await.is_err());
        supervisor.spawn("server", std::future::pending());
        assert!(timeout(hour, supervisor.failure()).await.is_err());

        supervisor.spawn("dispatcher", async { panic!("on purpose") });
        assert_eq!(supervisor.failure().await, TaskFailure { task: "dispatcher", crash: Crash::Panicked });
        supervisor.spawn("reloader", async {});
        assert_eq!(supervisor.failure().await, TaskFailure { task: "reloader", crash: Crash::Ended });
    }
}
