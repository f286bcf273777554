//! What is remembered of a parent between plans. Losing it costs a few requests, and never an object.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::feedback::Rounds;
use super::record::Key;
use super::rendered::Rendered;
use super::rivalry::Rivalry;
use super::roster::Roster;
use super::stored::{Propagation, Stored};
use crate::object::Object;

/// Repairs in quick succession that are not slowed.
const FREE_REPAIRS: u32 = 5;
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(64);
/// A child that stays as it is for this long, beyond its delay, is no longer fought over.
const CALM: Duration = Duration::from_secs(20);
/// How long another engine may take to serve a parent that this one has released.
const RELEASE: Duration = Duration::from_secs(120);
/// How long a quota may go on counting an object that was deleted.
const QUOTA_LAG: Duration = Duration::from_secs(10);
/// How long a write that failed is remembered.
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

impl From<Cascade> for Propagation {
    fn from(cascade: Cascade) -> Propagation {
        match cascade {
            Cascade::Orphan => Propagation::Orphan,
            Cascade::Foreground => Propagation::Foreground,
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
    /// The same from a watch, which also knows a deletion in the background if it saw the parent just before.
    pub(crate) propagation: Option<Propagation>,
    /// Status writes in a row of which the server did not keep all.
    pub(super) dropped_writes: u8,
    pub(super) rivalry: Option<Rivalry>,
    pub(super) release: Option<Release>,
    pub(crate) trace: Trace,
    /// What its charts last gave.
    pub(super) rendered: Vec<Arc<Rendered>>,
    pub(crate) roster: Option<Box<Roster>>,
    repairs: Vec<Repairs>,
    attempts: Vec<Attempt>,
}

/// That the parent was released when it left the rule's selector.
#[derive(Debug)]
pub(super) struct Release {
    pub uid: String,
    pub at: Timestamp,
    /// Whether another engine has since served it under the same rule name.
    pub has_rival: bool,
}

/// The few bytes that are remembered of every parent, and that [`Memory::is_empty`] does not count.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Trace {
    /// A hash of the report on the parent, as the last reconcile left it.
    pub(super) report: Option<NonZeroU32>,
    pub(super) rounds: Rounds,
}

/// A write to a child that has yet to be seen through.
#[derive(Debug)]
struct Attempt {
    child: Key,
    at: Timestamp,
    stage: Stage,
}

#[derive(Debug, PartialEq)]
pub(super) enum Stage {
    OldObjectDeleted,
    /// A create that failed, with the hash of the content that was sent.
    Unanswered(u64),
    /// A create of a `once` Job that may have been stored.
    JobMayHaveStarted,
    /// An update that failed, with the object as it was before.
    UpdateFailed(Arc<Object>),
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
        let has_notes = !(self.departed.is_empty() && self.repairs.is_empty() && self.attempts.is_empty());
        self.unsaved.is_none()
            && self.rivalry.is_none()
            && self.release.is_none()
            && self.rendered.is_empty()
            && self.roster.is_none()
            && self.dropped_writes == 0
            && !has_notes
    }

    /// Whether this is still of use, though the parent was released.
    pub(crate) fn outlasts_release(&self, now: Timestamp) -> bool {
        self.release.as_ref().is_some_and(|release| release.has_rival || now < release.at + RELEASE)
    }

    pub(super) fn forget_calm(&mut self, now: Timestamp) {
        self.repairs.retain(|repairs| repairs.age(now) < repairs.delay() + CALM);
        self.attempts
            .retain(|it| now < it.at + if it.stage == Stage::OldObjectDeleted { QUOTA_LAG } else { UNANSWERED });
    }

    /// The rivalry with another engine, while that may still be there.
    pub(super) fn rivalry(&self, now: Timestamp) -> Option<&Rivalry> {
        self.rivalry.as_ref().filter(|rivalry| rivalry.lasts(now).is_some())
    }

    pub(super) fn was_just_replaced(&self, child: &Key) -> bool {
        self.attempts.iter().any(|it| it.child == *child && it.stage == Stage::OldObjectDeleted)
    }

    /// Keeps the time of the first such attempt.
    pub(super) fn note_attempt(&mut self, child: &Key, stage: Stage, at: Timestamp) {
        if !self.attempts.iter().any(|it| it.child == *child && it.stage == stage) {
            self.attempts.push(Attempt { child: child.clone(), at, stage });
        }
    }

    /// Since when a `once` Job may have been running, though it was never seen.
    pub(super) fn possible_start(&self, child: &Key) -> Option<Timestamp> {
        self.attempts.iter().find(|it| it.child == *child && it.stage == Stage::JobMayHaveStarted).map(|it| it.at)
    }

    pub(super) fn before_failed_update(&self, child: &Key) -> Option<&Object> {
        self.attempts.iter().find_map(|it| match &it.stage {
            Stage::UpdateFailed(before) if it.child == *child => Some(&**before),
            _ => None,
        })
    }

    /// The content hashes of the creates that may or may not have been stored.
    pub(super) fn unanswered(&self, child: &Key) -> Vec<u64> {
        let content = |it: &Attempt| match it.stage {
            Stage::Unanswered(content) if it.child == *child => Some(content),
            _ => None,
        };
        self.attempts.iter().filter_map(content).collect()
    }

    pub(super) fn forget_attempts(&mut self, child: &Key) {
        self.attempts.retain(|it| it.child != *child);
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
