//! Admitting one rule's parents to a change, a batch at a time. All of it can be rebuilt from the parents' records.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::object::Name;
use crate::plan::Turn;
use crate::rule::Rollout;

/// How far a rollout has come.
pub struct Progress {
    pub waiting: usize,
    pub is_halted: bool,
}

/// Whether a waiting parent has been enqueued since there was room for it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Invitation {
    #[default]
    Unsent,
    Sent,
}

/// The parents of a rollout that wait, and those of the current batch with the time of their admission.
pub struct Batches {
    batch: usize,
    timeout: Duration,
    waiting: BTreeMap<Name, Invitation>,
    moving: HashMap<Name, Timestamp>,
}

impl Batches {
    pub fn new(rollout: &Rollout) -> Batches {
        Batches { batch: rollout.batch, timeout: rollout.timeout, waiting: BTreeMap::new(), moving: HashMap::new() }
    }

    pub fn progress(&self, now: Timestamp) -> Progress {
        Progress { waiting: self.waiting.len(), is_halted: self.is_halted(now) }
    }

    fn is_halted(&self, now: Timestamp) -> bool {
        self.moving
            .values()
            .any(|since| Duration::try_from(now.duration_since(*since)).is_ok_and(|it| it >= self.timeout))
    }

    fn room(&self, now: Timestamp) -> usize {
        if self.is_halted(now) { 0 } else { self.batch.saturating_sub(self.moving.len()) }
    }

    /// Whether this waiting parent may move now; if so, it counts as moving.
    pub fn admit(&mut self, parent: &Name, now: Timestamp) -> bool {
        if self.moving.contains_key(parent) {
            return true;
        }
        self.waiting.insert(parent.clone(), Invitation::Unsent);
        let is_next = self.waiting.keys().take(self.room(now)).any(|next| next == parent);
        if is_next {
            self.note(parent, Turn::Moving(now));
        }
        is_next
    }

    /// Notes where a parent stands.
    pub fn note(&mut self, parent: &Name, turn: Turn) {
        self.moving.remove(parent);
        if let Turn::Moving(since) = turn {
            self.moving.insert(parent.clone(), since);
        }
        if turn == Turn::Waiting {
            self.waiting.entry(parent.clone()).or_default();
        } else {
            self.waiting.remove(parent);
        }
    }

    /// The waiting parents for which there is room now, each given once.
    pub fn invite(&mut self, now: Timestamp) -> Vec<Name> {
        let room = self.room(now);
        let next = self.waiting.iter_mut().take(room);
        let invite = |(parent, invitation): (&Name, &mut Invitation)| {
            (std::mem::replace(invitation, Invitation::Sent) == Invitation::Unsent).then(|| parent.clone())
        };
        next.filter_map(invite).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_move_in_name_order_a_batch_at_a_time_and_a_late_one_halts_the_rest() {
        let mut batches = Batches::new(&Rollout { batch: 2, timeout: Duration::from_secs(60) });
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| Name::new("", name));
        let at = |second| Timestamp::from_second(second).unwrap();
        [&d, &c, &b, &a].iter().for_each(|parent| batches.note(parent, Turn::Waiting));
        assert_eq!([&c, &b, &a, &c].map(|parent| batches.admit(parent, at(0))), [false, true, true, false]);

        batches.note(&a, Turn::Done);
        assert_eq!((batches.invite(at(1)), batches.invite(at(1))), (vec![c.clone()], vec![]));
        assert!(batches.is_halted(at(60)) && !batches.admit(&c, at(60)));
        batches.note(&b, Turn::Done);
        assert_eq!(batches.invite(at(61)), [c, d]);
    }
}
