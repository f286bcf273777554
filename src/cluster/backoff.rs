//! Delays that double with each failure.

use std::time::Duration;

use crate::object::{Failure, FailureKind};

const FIRST: Duration = Duration::from_millis(50);
const PATIENT_ATTEMPTS: u32 = 8;
const MAX_PATIENT_DELAY: Duration = Duration::from_secs(2);

/// The delay after this many failures in a row. Up to a quarter is taken off at random, so that what failed
/// together does not return together.
pub fn delay_after(failures: u32, most: Duration) -> Duration {
    let delay = FIRST.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(most);
    delay - delay * (getrandom::u32().unwrap_or(0) % 256) / 1024
}

pub struct Backoff {
    failures: u32,
    most: Duration,
}

impl Backoff {
    pub fn up_to(most: Duration) -> Backoff {
        Backoff { failures: 0, most }
    }

    pub async fn wait(&mut self) {
        self.failures += 1;
        tokio::time::sleep(delay_after(self.failures, self.most)).await;
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

/// Asks again while the server says "not now", as it does under load and for a moment after a CRD changes.
pub(crate) async fn patiently<T, F: Future<Output = Result<T, Failure>>>(
    request: impl Fn() -> F,
) -> Result<T, Failure> {
    let mut failures = 0;
    loop {
        failures += 1;
        match request().await {
            Err(failure)
                if failure.kind == FailureKind::Transient && failure.answered && failures < PATIENT_ATTEMPTS =>
            {
                tokio::time::sleep(delay_after(failures, MAX_PATIENT_DELAY)).await;
            }
            reply => return reply,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::time::Instant;

    use super::*;

    #[test]
    fn delays_double_up_to_their_limit() {
        let most = Duration::from_secs(30);
        for (failures, full) in [(1, FIRST), (4, 8 * FIRST), (11, most), (u32::MAX, most)] {
            assert!((full * 3 / 4..=full).contains(&delay_after(failures, most)), "after {failures}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn each_wait_is_twice_the_last_until_the_limit_or_a_reset() {
        let mut backoff = Backoff::up_to(5 * FIRST);
        for fulls in [&[1, 2, 4, 5, 5][..], &[1, 2]] {
            for full in fulls.iter().map(|times| *times * FIRST) {
                let began = Instant::now();
                backoff.wait().await;
                assert!((full * 3 / 4..=full).contains(&began.elapsed()), "{:?} for {full:?}", began.elapsed());
            }
            backoff.reset();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_transient_failure_that_the_server_answered_is_asked_again() {
        let answer = |code| Failure::from_status(code, &serde_json::Value::Null);
        let unanswered = Failure::new(FailureKind::Transient, "no route");
        for (failure, wanted) in [(answer(429), PATIENT_ATTEMPTS), (answer(403), 1), (unanswered, 1)] {
            let attempts = Cell::new(0);
            let request = || {
                attempts.set(attempts.get() + 1);
                std::future::ready(Err::<(), _>(failure.clone()))
            };
            assert_eq!((patiently(request).await, attempts.get()), (Err(failure), wanted));
        }
    }
}
