//! Judging whether a watch is alive, without a request.
//!
//! Silence proves nothing, since a server may send no bookmarks while nothing changes. But a live watch ends when
//! it was asked to, and echoes our own writes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);
/// How long setbacks must go on for a watch to count as impaired.
const LASTING: Duration = Duration::from_secs(10);

/// The times that a watch is held to. They follow the request timeout, within bounds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    /// When the server is asked to end it, in whole seconds.
    pub lifetime: Duration,
    /// How late its end, or an echo, may be.
    pub grace: Duration,
    /// How often a kind that cannot be watched is read.
    pub poll: Duration,
}

impl Timing {
    /// Up to a sixth is added to the lifetime at random, so that watches do not end together.
    pub fn draw(request_timeout: Duration) -> Timing {
        let least = request_timeout.as_secs().clamp(2, 150) * 2;
        Timing {
            lifetime: Duration::from_secs(least + getrandom::u64().unwrap_or(0) % (least / 6 + 1)),
            grace: (request_timeout / 3).clamp(2 * SECOND, 10 * SECOND),
            poll: (request_timeout / 2).clamp(SECOND, 15 * SECOND),
        }
    }

    /// Whether a watch that ended at this age ran its course, so that the server has been there all along.
    pub fn is_on_time(self, age: Duration) -> bool {
        (self.lifetime - SECOND / 10..=self.lifetime + self.grace).contains(&age)
    }

    /// Whether a watch that has just been silent for the grace is dead. `written` is from before that silence.
    pub fn is_dead(self, age: Duration, position: u64, written: u64) -> bool {
        age >= self.lifetime + self.grace || written > position
    }
}

/// Whether a watch's events are of the cluster as it is. An API server that ran on through a restore of etcd lists
/// what was restored, but its watches replay what was lost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Timeline {
    #[default]
    Trusted,
    /// The cluster has gone back in time, so the next event must be checked against a list.
    Rewound,
    /// A watch has told of this version since.
    Claimed(u64),
    /// The last list showed that the cluster had not reached what a watch told of.
    Lost,
}

impl Timeline {
    /// After a list of version `listed`, when the last position was `before`. 0 is no version.
    pub fn after_list(self, before: u64, listed: u64) -> Timeline {
        match self {
            Timeline::Claimed(claimed) if (1..claimed).contains(&listed) => Timeline::Lost,
            _ if (1..before).contains(&listed) => Timeline::Rewound,
            Timeline::Trusted | Timeline::Claimed(_) => Timeline::Trusted,
            Timeline::Rewound | Timeline::Lost => Timeline::Rewound,
        }
    }
}

/// What a reflector and its informer know of their watch's health.
#[derive(Default)]
pub(super) struct Pulse {
    /// The latest version that our writes have made in the scope since the last list began.
    written: AtomicU64,
    /// How many watches in a row have come to nothing, if any has.
    setbacks: Mutex<Option<Setbacks>>,
}

#[derive(Clone, Copy)]
struct Setbacks {
    count: u32,
    first: Instant,
    last: Instant,
}

impl Pulse {
    pub fn wrote(&self, version: u64) {
        self.written.fetch_max(version, Ordering::Relaxed);
    }

    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    pub fn take_written(&self) -> u64 {
        self.written.swap(0, Ordering::Relaxed)
    }

    pub fn note_setback(&self) {
        let (mut setbacks, now) = (self.setbacks.lock(), Instant::now());
        let setbacks = setbacks.get_or_insert(Setbacks { count: 0, first: now, last: now });
        (setbacks.count, setbacks.last) = (setbacks.count.saturating_add(1), now);
    }

    pub fn setbacks(&self) -> u32 {
        self.setbacks.lock().map_or(0, |setbacks| setbacks.count)
    }

    pub fn recover(&self) {
        *self.setbacks.lock() = None;
    }

    /// Whether replacing the watch has not helped for some time.
    pub fn is_impaired(&self) -> bool {
        self.setbacks.lock().is_some_and(|setbacks| setbacks.last >= setbacks.first + LASTING)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[test]
    fn a_watch_is_resumed_only_after_an_end_on_time_and_is_dead_when_its_end_or_an_echo_is_overdue() {
        let timing = Timing { lifetime: 60 * SECOND, grace: 10 * SECOND, poll: SECOND };
        for (age, wanted) in [(0, false), (59, false), (60, true), (70, true), (71, false)] {
            assert_eq!(timing.is_on_time(age * SECOND), wanted, "at {age} s");
        }
        for (age, written, wanted) in [(69, 0, false), (70, 0, true), (20, 7, false), (20, 8, true)] {
            assert_eq!(timing.is_dead(age * SECOND, 7, written), wanted, "at {age} s, after writing {written}");
        }
    }

    #[test]
    fn after_a_restore_events_are_trusted_again_once_a_list_has_reached_one() {
        use Timeline::*;
        for (timeline, before, listed, wanted) in [
            (Trusted, 5, 5, Trusted),
            (Trusted, 5, 0, Trusted),
            (Trusted, 9, 5, Rewound),
            (Rewound, 5, 6, Rewound),
            (Claimed(7), 5, 7, Trusted),
            (Claimed(7), 5, 6, Lost),
            (Lost, 6, 6, Rewound),
        ] {
            assert_eq!(timeline.after_list(before, listed), wanted, "{timeline:?} from {before} to {listed}");
        }
    }

    #[test]
    fn any_request_timeout_gives_usable_times() {
        for timeout in [Duration::ZERO, 30 * SECOND, Duration::MAX] {
            let Timing { lifetime, grace, poll } = Timing::draw(timeout);
            assert!((4..=350).contains(&lifetime.as_secs()) && grace < lifetime && poll >= SECOND, "{timeout:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_repeated_setbacks_that_last_impair_a_watch() {
        for (setbacks, lasting, wanted) in [(1, LASTING, false), (9, SECOND, false), (2, LASTING, true)] {
            let pulse = Pulse::default();
            for _ in 0..setbacks {
                pulse.note_setback();
                advance(lasting).await;
            }
            assert_eq!(pulse.is_impaired(), wanted);
            pulse.recover();
            assert!(!pulse.is_impaired());
        }
    }
}
