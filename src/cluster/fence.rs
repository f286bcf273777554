//! The time until which this process may write.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Checked before each write, so that a process that was frozen past its Lease cannot write on waking.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn close(&self) {
        *self.0.lock() = None;
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_some_and(|deadline| Instant::now() < deadline)
    }
}
