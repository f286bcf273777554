//! The order of jobs, and the timers, on a paused clock.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use k8s_openapi::jiff::Timestamp;

use super::*;

fn queue(workers: usize) -> Queue {
    let queue = Queue::new(workers);
    queue.add_rule(&"one".into(), ["one", "old"].into_iter());
    queue.add_rule(&"two".into(), ["two"].into_iter());
    queue.open();
    queue
}

fn enqueue(queue: &Queue, rule: &str, parent: &str, lane: Lane, cause: Cause) {
    queue.enqueue(rule, Name::new("", parent), lane, cause);
}

fn drain(queue: &Queue) -> Vec<String> {
    let jobs = std::iter::from_fn(|| queue.take().ok().inspect(|key| queue.finish(key.clone(), Done::default())));
    jobs.map(|key| key.subject.to_string()).collect()
}

#[test]
fn an_edit_overtakes_the_backlog_and_a_parent_waits_only_once() {
    let queue = queue(1);
    ["a", "b", "c", "b"].iter().for_each(|parent| enqueue(&queue, "one", parent, Lane::Backlog, Cause::Other));
    enqueue(&queue, "old", "c", Lane::Edit, Cause::Other);
    assert_eq!(drain(&queue), ["c", "a", "b"]);
}

#[test]
fn a_rule_gets_a_worker_though_another_holds_them_all() {
    let queue = queue(2);
    ["a", "b", "c"].iter().for_each(|parent| enqueue(&queue, "one", parent, Lane::Event, Cause::Other));
    assert!(queue.take().is_ok() && queue.take().is_ok() && queue.take().is_err());
    enqueue(&queue, "two", "d", Lane::Backlog, Cause::Other);
    assert_eq!(drain(&queue), ["d"]);
}

#[test]
fn a_running_parent_is_planned_again_for_others_writes_but_not_for_its_own() {
    let queue = queue(4);
    for (versions, again) in [(vec![7], 0), (vec![7, 8], 1)] {
        enqueue(&queue, "one", "a", Lane::Event, Cause::Other);
        let key = queue.take().unwrap();
        versions.iter().for_each(|version| enqueue(&queue, "one", "a", Lane::Event, Cause::Write(*version)));
        assert!(queue.take().is_err());
        queue.finish(key, Done { written: vec![7], ..Done::default() });
        assert_eq!(drain(&queue).len(), again);
    }
}

#[test]
fn a_failing_parent_backs_off_until_it_is_hurried() {
    let queue = queue(1);
    for _ in 0..12 {
        enqueue(&queue, "one", "a", Lane::Event, Cause::Other);
        queue.finish(queue.take().unwrap(), Done::failure());
    }
    assert!(queue.take().unwrap_err().unwrap() > Instant::now() + MAX_BACKOFF / 2);
    queue.hurry();
    assert_eq!(drain(&queue), ["a"]);
}

const HOUR: Duration = Duration::from_secs(3600);

/// Enqueues a parent, and starts its job.
async fn start(queue: &Queue, parent: &str) -> Key {
    enqueue(queue, "one", parent, Lane::Event, Cause::Other);
    queue.next().await
}

/// Finishes a job, and tells how long it takes until the next starts; none if that is over two hours.
async fn requeued_after(queue: &Queue, key: &Key, done: Done) -> Option<Duration> {
    let began = Instant::now();
    queue.finish(key.clone(), done);
    tokio::time::timeout(2 * HOUR, queue.next()).await.ok().map(|_| began.elapsed())
}

fn after(delay: Duration) -> Done {
    Done { requeue_after: Some(delay), ..Done::default() }
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_to_its_limit_and_starts_afresh_after_a_success() {
    let queue = queue(1);
    let key = start(&queue, "a").await;
    for failures in [12, 2] {
        for full in (0..failures).map(|times| Duration::from_millis(50 << times).min(MAX_BACKOFF)) {
            let delay = requeued_after(&queue, &key, Done::failure()).await.unwrap();
            assert!((full * 3 / 4..=full).contains(&delay), "{delay:?} for {full:?}");
        }
        assert_eq!(requeued_after(&queue, &key, after(HOUR)).await, Some(HOUR));
    }
    assert_eq!(requeued_after(&queue, &key, Done::default()).await, None);
}

#[tokio::test(start_paused = true)]
async fn the_sooner_of_backoff_and_the_delay_asked_for_counts() {
    let (queue, soon) = (queue(1), Duration::from_millis(5));
    let key = start(&queue, "a").await;
    assert_eq!(requeued_after(&queue, &key, Done { failed: true, ..after(soon) }).await, Some(soon));
    assert!(requeued_after(&queue, &key, Done { failed: true, ..after(HOUR) }).await.unwrap() <= MAX_BACKOFF);
}

#[tokio::test(start_paused = true)]
async fn an_event_does_not_wait_for_a_timer_and_cancels_it() {
    let (queue, began) = (queue(1), Instant::now());
    queue.finish(start(&queue, "a").await, after(HOUR));
    let key = start(&queue, "a").await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(requeued_after(&queue, &key, Done::default()).await, None);
}

#[tokio::test(start_paused = true)]
async fn hurrying_wakes_a_waiting_dispatcher_for_failed_parents_only() {
    let (queue, began) = (queue(1), Instant::now());
    queue.finish(start(&queue, "timed").await, after(HOUR));
    queue.finish(start(&queue, "failed").await, Done::failure());
    let hurry = async {
        tokio::task::yield_now().await;
        queue.hurry();
    };
    let (key, ()) = tokio::join!(queue.next(), hurry);
    assert_eq!((key.subject.to_string(), began.elapsed()), ("failed".into(), Duration::ZERO));
    assert_eq!(requeued_after(&queue, &key, Done::default()).await, Some(HOUR));
}

#[tokio::test(start_paused = true)]
async fn a_slow_request_of_no_job_does_not_count_as_hung() {
    let (queue, key) = (queue(1), Key { rule: "".into(), subject: Name::new("", "a").into() });
    assert_eq!(queue.unless_displaced(&key, tokio::time::sleep(HOUR)).await, Some(()));
    assert_eq!(queue.state.lock().hung.count(), 0);
}

/// Gives the queue a wall clock that runs with the paused one, and can be set forward by so many seconds.
fn wall_clock(queue: &Queue) -> Arc<AtomicI64> {
    let (began, set) = (Instant::now(), Arc::new(AtomicI64::new(0)));
    let offset = set.clone();
    queue.state.lock().deadlines.clock =
        Box::new(move || Timestamp::from_second(offset.load(Relaxed)).unwrap() + began.elapsed());
    set
}

fn waking(after: Duration) -> Done {
    Done { wake: Some(Timestamp::UNIX_EPOCH + after), ..Done::default() }
}

#[tokio::test(start_paused = true)]
async fn a_parent_is_woken_once_at_the_moment_that_its_last_job_gave() {
    let queue = queue(1);
    wall_clock(&queue);
    queue.finish(start(&queue, "a").await, waking(HOUR / 2));
    let key = start(&queue, "a").await;
    assert_eq!(requeued_after(&queue, &key, waking(HOUR)).await, Some(HOUR));
    assert_eq!(requeued_after(&queue, &key, Done::default()).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_wake_up_follows_a_clock_that_is_set() {
    for (set_by, wait) in [(3599, 60), (-1800, 5400)] {
        let (queue, began) = (queue(1), Instant::now());
        let clock = wall_clock(&queue);
        queue.finish(start(&queue, "a").await, waking(HOUR));
        let set = async {
            tokio::task::yield_now().await;
            clock.store(set_by, Relaxed);
        };
        tokio::join!(queue.next(), set);
        assert_eq!(began.elapsed(), Duration::from_secs(wait));
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_overtakes_the_many_parents_that_share_a_deadline() {
    let queue = queue(1);
    wall_clock(&queue);
    for number in 0..1000 {
        queue.finish(start(&queue, &number.to_string()).await, waking(HOUR));
    }
    queue.finish(queue.next().await, Done::default());
    enqueue(&queue, "one", "edited", Lane::Edit, Cause::Other);
    let order = drain(&queue);
    assert_eq!((order[0].as_str(), order.len()), ("edited", 1000));
}
