//! Gathering replies while every worker is busy. Waking for each alone, with cold caches, costs a quarter more CPU.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A plan waits for about three replies, so dozing for this share of its time makes it about an eighth longer.
/// Where the server is what limits the backlog, that costs nothing.
const SHARE: u32 = 12;
const LONGEST: Duration = Duration::from_millis(15);

#[derive(Default)]
pub struct Pace {
    /// In microseconds; 0 while a worker is free.
    doze: AtomicU64,
}

impl Pace {
    /// Notes how long a plan took, and whether every worker is busy.
    pub fn note(&self, took: Duration, all_busy: bool) {
        let doze = if all_busy { (took / SHARE).min(LONGEST) } else { Duration::ZERO };
        self.doze.store(doze.as_micros() as u64, Relaxed);
    }

    /// For when the runtime has nothing to do.
    pub fn doze(&self) {
        std::thread::sleep(Duration::from_micros(self.doze.load(Relaxed)));
    }
}
