//! What is remembered of a parent between plans. Losing it costs a few requests, and never an object.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::desired::Desired;
use super::feedback::Rounds;
use super::record::Key;
use super::rivalry::Rivalry;
use super::stored::Stored;
use crate::object::Object;

/// Repairs in quick succession that are not slowed.
const FREE_REPAIRS: u32 = 5;
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(64);
/// A child that stays as it is for this long, beyond its delay, is no longer fought over.
const CALM: Duration = Duration::from_secs(20);
/// How long a quota may go on counting an object that was deleted.
const QUOTA_LAG: Duration = Duration::from_secs(10);
/// How long a create that got no answer is remembered.
const UNANSWERED: Duration = Duration::from_secs(3600);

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
    pub(super) rivalry: Option<Rivalry>,
    pub(crate) trace: Trace,
    repairs: Vec<Repairs>,
    creations: Vec<Creation>,
}

/// The few bytes that are remembered of every parent, and that [`Memory::is_empty`] does not count.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Trace {
    /// A hash of the report on the parent, as the last reconcile left it.
    pub(super) report: Option<NonZeroU32>,
    pub(super) rounds: Rounds,
}

/// A child that is being created, and has not been seen yet.
#[derive(Debug)]
struct Creation {
    child: Key,
    at: Timestamp,
    stage: Stage,
}

#[derive(Debug, PartialEq)]
enum Stage {
    OldObjectDeleted,
    /// With the hash of the content that was sent.
    Unanswered(u64),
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
        let has_notes = !(self.departed.is_empty() && self.repairs.is_empty() && self.creations.is_empty());
        self.unsaved.is_none() && self.rivalry.is_none() && self.dropped_writes == 0 && !has_notes
    }

    pub(super) fn forget_calm(&mut self, now: Timestamp) {
        self.repairs.retain(|repairs| repairs.age(now) < repairs.delay() + CALM);
        self.creations
            .retain(|it| now < it.at + if it.stage == Stage::OldObjectDeleted { QUOTA_LAG } else { UNANSWERED });
    }

    /// The rivalry with another engine, while that may still be there.
    pub(super) fn rivalry(&self, now: Timestamp) -> Option<&Rivalry> {
        self.rivalry.as_ref().filter(|rivalry| rivalry.lasts(now).is_some())
    }

    pub(super) fn note_replacement(&mut self, child: &Key, at: Timestamp) {
        self.forget_creation(child);
        self.creations.push(Creation { child: child.clone(), at, stage: Stage::OldObjectDeleted });
    }

    pub(super) fn was_just_replaced(&self, child: &Key) -> bool {
        self.creations.iter().any(|it| it.child == *child && it.stage == Stage::OldObjectDeleted)
    }

    pub(super) fn note_unanswered(&mut self, desired: &Desired, at: Timestamp) {
        let stage = Stage::Unanswered(desired.content);
        self.creations.retain(|it| it.child != desired.key || it.stage != stage);
        self.creations.push(Creation { child: desired.key.clone(), at, stage });
    }

    /// The content hashes of the creates that may or may not have been stored.
    pub(super) fn unanswered(&self, child: &Key) -> Vec<u64> {
        let content = |it: &Creation| match it.stage {
            Stage::Unanswered(content) if it.child == *child => Some(content),
            _ => None,
        };
        self.creations.iter().filter_map(content).collect()
    }

    pub(super) fn forget_creation(&mut self, child: &Key) {
        self.creations.retain(|it| it.child != *child);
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
