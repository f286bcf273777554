//! What is remembered of a parent between plans. Losing it costs a few requests, and nothing else.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::record::Key;
use super::stored::Stored;
use crate::object::Object;

/// Repairs in quick succession that are not slowed.
const FREE_REPAIRS: u32 = 5;
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(64);
/// A child that stays as it is for this long, beyond its delay, is no longer fought over.
const CALM: Duration = Duration::from_secs(20);

/// A way of deleting other than the usual one, in the background.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cascade {
    Orphan,
    Foreground,
}

impl Cascade {
    /// What the garbage collector's finalizer stands for.
    pub fn of(finalizer: &str) -> Option<Cascade> {
        match finalizer {
            "orphan" => Some(Cascade::Orphan),
            "foregroundDeletion" => Some(Cascade::Foreground),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Memory {
    /// The record that could not be written, with the UID of its parent.
    pub(super) unsaved: Option<(String, Stored)>,
    /// Finished Jobs as they were when deleted: one may be cleaned up before any plan sees it finish.
    pub departed: Vec<Arc<Object>>,
    /// How the parent is being deleted. The finalizer that says so may be gone before any plan sees it.
    pub cascade: Option<Cascade>,
    /// Status writes in a row of which the server did not keep all.
    pub(super) dropped_writes: u8,
    repairs: Vec<Repairs>,
}

#[derive(Debug)]
struct Repairs {
    child: Key,
    count: u32,
    last: Timestamp,
    reported: bool,
}

impl Repairs {
    fn delay(&self) -> Duration {
        let doublings = self.count.checked_sub(FREE_REPAIRS);
        doublings.map_or(Duration::ZERO, |times| Duration::from_secs(1 << times.min(16)).min(MAX_REPAIR_DELAY))
    }

    fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.last).try_into().unwrap_or_default()
    }
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.unsaved.is_none() && self.departed.is_empty() && self.repairs.is_empty() && self.dropped_writes == 0
    }

    pub(super) fn forget_calm(&mut self, now: Timestamp) {
        self.repairs.retain(|repairs| repairs.age(now) < repairs.delay() + CALM);
    }

    /// How long a repair of this child must wait, if it must.
    pub(super) fn repair_delay(&self, child: &Key, now: Timestamp) -> Option<Duration> {
        let repairs = self.repairs.iter().find(|repairs| repairs.child == *child)?;
        repairs.delay().checked_sub(repairs.age(now)).filter(|left| !left.is_zero())
    }

    /// Notes that this child's repairs are slowed, and tells whether that is the first time.
    pub(super) fn note_contested(&mut self, child: &Key) -> bool {
        let repairs = self.repairs.iter_mut().find(|repairs| repairs.child == *child);
        repairs.is_some_and(|repairs| !std::mem::replace(&mut repairs.reported, true))
    }

    pub(super) fn note_repair(&mut self, child: &Key, now: Timestamp) {
        match self.repairs.iter_mut().find(|repairs| repairs.child == *child) {
            Some(repairs) => (repairs.count, repairs.last) = (repairs.count + 1, now),
            None => self.repairs.push(Repairs { child: child.clone(), count: 1, last: now, reported: false }),
        }
    }
}
