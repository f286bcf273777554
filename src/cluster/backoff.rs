//! Delays that double with each failure.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(50);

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_their_limit() {
        let most = Duration::from_secs(30);
        for (failures, full) in [(1, FIRST), (4, 8 * FIRST), (11, most), (u32::MAX, most)] {
            assert!((full * 3 / 4..=full).contains(&delay_after(failures, most)), "after {failures}");
        }
    }
}
