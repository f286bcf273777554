//! Running the queue's jobs while this replica leads, each in a task and a span of its own.

use std::panic::resume_unwind;
use std::sync::Arc;

use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;

use super::controller::Controllers;
use super::crds;
use super::leadership::{Leadership, Role};
use super::logging::reconcile_span;
use super::queue::{Done, Key, Queue};
use super::reconcile::Reconciler;
use crate::cluster::catch_panic;

pub struct Dispatcher {
    pub leadership: Leadership,
    pub queue: Arc<Queue>,
    pub controllers: Arc<Controllers>,
    pub reconciler: Arc<Reconciler>,
}

impl Dispatcher {
    /// Never ends. Dropping it ends the jobs.
    pub async fn run(self) {
        loop {
            self.leadership.until(Role::Leader).await;
            self.queue.open();
            self.controllers.all().iter().for_each(|controller| controller.resync());
            let mut jobs = JoinSet::new();
            let work = |key| reconcile(self.controllers.clone(), self.reconciler.clone(), key);
            tokio::select! {
                () = self.leadership.until(Role::Standby) => {}
                () = dispatch(&self.queue, &mut jobs, work) => {}
            }
            self.queue.close();
            jobs.shutdown().await;
            self.queue.clear();
            // What a leader remembers is out of date once another has led.
            self.controllers.all().iter().for_each(|controller| controller.parents.forget_all());
        }
    }
}

async fn reconcile(controllers: Arc<Controllers>, reconciler: Arc<Reconciler>, key: Key) -> Done {
    let Some(controller) = controllers.get(&key.rule) else { return Done::default() };
    if !controller.annotated.initialized() {
        let catch_up = || crds::catch_up(&reconciler.client, &controller.operator.rule);
        Box::pin(controller.annotated.get_or_init(catch_up)).await;
    }
    let offload = controller.offload.clone();
    offload.run(Box::pin(async move { reconciler.reconcile(&controller, &key).await })).await
}

/// Starts `work` for each job that the queue gives out, for ever. A panic in it fails that job alone.
async fn dispatch<F>(queue: &Arc<Queue>, jobs: &mut JoinSet<()>, work: impl Fn(Key) -> F)
where
    F: Future<Output = Done> + Send + 'static,
{
    loop {
        tokio::select! {
            biased;
            Some(joined) = jobs.join_next() => {
                // Such a panic is the queue's own, whose counts can no longer be trusted.
                if let Err(Ok(panic)) = joined.map_err(JoinError::try_into_panic) {
                    resume_unwind(panic);
                }
            }
            key = queue.next() => {
                let span = reconcile_span(&key);
                jobs.spawn(run_job(queue.clone(), key.clone(), work(key)).instrument(span));
            }
        }
    }
}

async fn run_job(queue: Arc<Queue>, key: Key, work: impl Future<Output = Done>) {
    let done = catch_panic(work).await.unwrap_or_else(|crash| {
        tracing::error!("a plan {crash}, which is a bug in bylaw");
        Done::failure()
    });
    queue.finish(key, done);
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::time::Duration;

    use parking_lot::Mutex;
    use tokio::time::{Instant, sleep, timeout};

    use super::*;
    use crate::engine::queue::{Cause, Lane};
    use crate::object::Name;

    #[tokio::test(start_paused = true)]
    async fn a_job_that_panics_is_retried_and_the_other_parents_are_served_meanwhile() {
        let queue = Arc::new(Queue::new(1));
        queue.add_rule(&"rule".into(), ["rule"].into_iter());
        queue.open();
        for parent in ["bad", "a", "b"] {
            queue.enqueue("rule", Name::new("", parent), Lane::Event, Cause::Other);
        }
        let started = Arc::new(Mutex::new(Vec::new()));
        let work = |key: Key| {
            let (started, parent) = (started.clone(), key.subject.to_string());
            async move {
                started.lock().push(parent.clone());
                assert!(parent != "bad" || started.lock().len() == 5, "on purpose");
                Done::default()
            }
        };
        let stopped = timeout(Duration::from_secs(3600), dispatch(&queue, &mut JoinSet::new(), work)).await;
        assert!(stopped.is_err());
        assert_eq!(*started.lock(), ["bad", "a", "b", "bad", "bad"]);
        assert_eq!((queue.running(), queue.depth()), (0, 0));
    }

    const SECOND: Duration = Duration::from_secs(1);

    /// Runs 16 workers. Parents whose names begin with `hung` or `slow` make six requests that fail after 10 s, or one
    /// that takes 5 s, as an `unlucky` one does once.
    /// `script` is given a way to enqueue a parent, and the times at which plans ran to their end.
    async fn among_hanging(script: impl AsyncFnOnce(&dyn Fn(&str), &Mutex<HashMap<String, Instant>>)) {
        let (queue, ended) = (Arc::new(Queue::new(16)), Arc::new(Mutex::new(HashMap::new())));
        queue.add_rule(&"rule".into(), ["rule"].into_iter());
        queue.open();
        let is_first = AtomicBool::new(true);
        let work = |key: Key| {
            let (queue, ended, parent) = (queue.clone(), ended.clone(), key.subject.to_string());
            let is_slow = parent.starts_with("slow") || (parent.ends_with("unlucky") && is_first.swap(false, Relaxed));
            async move {
                assert!(queue.running() <= 16);
                let failed = parent.starts_with("hung");
                let takes: &[u32] = if failed {
                    &[10; 6]
                } else if is_slow {
                    &[5]
                } else {
                    &[]
                };
                for seconds in takes {
                    if queue.unless_displaced(&key, sleep(*seconds * SECOND)).await.is_none() {
                        return Done::default();
                    }
                }
                ended.lock().insert(parent, Instant::now());
                Done { failed, ..Done::default() }
            }
        };
        let enqueue = |parent: &str| {
            let (namespace, name) = parent.split_once('/').unwrap_or(("", parent));
            queue.enqueue("rule", Name::new(namespace, name), Lane::Event, Cause::Other)
        };
        let mut jobs = JoinSet::new();
        tokio::select! {
            () = dispatch(&queue, &mut jobs, work) => {}
            () = script(&enqueue, &ended) => {}
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_healthy_parent_is_served_within_seconds_however_many_hang() {
        for hung in [16, 200] {
            among_hanging(async |enqueue, ended| {
                (0..hung).for_each(|number| enqueue(&format!("hung{number}")));
                for round in 0..300 {
                    let parent = format!("healthy{round}");
                    enqueue(&parent);
                    sleep(3 * SECOND).await;
                    assert!(ended.lock().contains_key(&parent), "{parent} among {hung}");
                }
                let reported = ended.lock().keys().filter(|parent| parent.starts_with("hung")).count();
                assert!(reported >= 16, "only {reported} of {hung} ran to their end");
            })
            .await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_parent_that_was_displaced_in_a_slow_moment_does_not_queue_behind_a_namespace_that_hangs() {
        among_hanging(async |enqueue, ended| {
            (0..200).for_each(|number| enqueue(&format!("hung{number}")));
            sleep(10 * SECOND).await;
            enqueue("apart/unlucky");
            sleep(10 * SECOND).await;
            assert!(ended.lock().contains_key("apart/unlucky"));
        })
        .await;
    }

    #[tokio::test(start_paused = true)]
    async fn parents_that_are_only_slow_all_get_done() {
        among_hanging(async |enqueue, ended| {
            (0..200).for_each(|number| enqueue(&format!("slow{number}")));
            sleep(120 * SECOND).await;
            assert_eq!(ended.lock().len(), 200);
        })
        .await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_parent_that_stays_slow_is_not_displaced_for_a_namespace_that_hangs() {
        among_hanging(async |enqueue, ended| {
            (0..200).for_each(|number| enqueue(&format!("hung{number}")));
            sleep(10 * SECOND).await;
            enqueue("slow/apart");
            sleep(10 * SECOND).await;
            assert!(ended.lock().contains_key("slow/apart"));
        })
        .await;
    }
}
