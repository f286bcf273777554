//! Reading a cluster without changing it: how its parents stand, and what rules would do to them.

pub mod diff;
mod mirror;
pub mod status;

pub use mirror::Mirror;

use std::time::Duration;

use crate::cluster::delay_after;
use crate::object::{Failure, FailureKind};

const ATTEMPTS: u32 = 8;
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Asks again while the server says "not now", as it does under load and for a moment after a CRD changes.
async fn patiently<T, F: Future<Output = Result<T, Failure>>>(request: impl Fn() -> F) -> Result<T, Failure> {
    let mut failures = 0;
    loop {
        failures += 1;
        match request().await {
            Err(failure) if failure.kind == FailureKind::Transient && failure.answered && failures < ATTEMPTS => {
                tokio::time::sleep(delay_after(failures, MAX_DELAY)).await;
            }
            reply => return reply,
        }
    }
}
