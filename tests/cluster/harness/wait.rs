//! Waiting for something to happen, and watching that something does not.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test watches for what must not happen.
pub const WHILE: Duration = Duration::from_secs(2);

/// How long a test waits for what must happen. `BYLAW_TEST_PATIENCE`, in seconds, makes a failing test end sooner.
pub fn patience() -> Duration {
    Duration::from_secs(std::env::var("BYLAW_TEST_PATIENCE").map_or(90, |seconds| seconds.parse().unwrap()))
}

/// Repeats `attempt` until it succeeds. Its last error says what was seen instead.
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Result<T, String>) -> T {
    within(patience(), what, attempt)
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()).ok_or_else(String::new));
}

#[track_caller]
pub fn within<T>(limit: Duration, what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > limit => panic!("waited {limit:?} for {what}\n{seen}"),
            Err(_) => sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(400))),
        }
    }
}

/// Fails if `holds` is false at any time in the next moments.
#[track_caller]
pub fn stays(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < WHILE {
        assert!(holds(), "it did not stay true that {what}");
        sleep(Duration::from_millis(200));
    }
}
