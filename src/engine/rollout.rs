//! Admitting one rule's parents to a change, a batch at a time. All of it can be rebuilt from the parents' records.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::object::Name;
use crate::plan::Turn;
use crate::rule::Rollout;

pub struct Gate {
    batch: usize,
    timeout: Duration,
    /// With whether each has been woken to take its turn.
    waiting: BTreeMap<Name, bool>,
    moving: HashMap<Name, Timestamp>,
}

impl Gate {
    pub fn new(rollout: &Rollout) -> Gate {
        Gate { batch: rollout.batch, timeout: rollout.timeout, waiting: BTreeMap::new(), moving: HashMap::new() }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_halted(&self, now: Timestamp) -> bool {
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
        self.waiting.insert(parent.clone(), false);
        let is_next = self.waiting.keys().take(self.room(now)).any(|next| next == parent);
        if is_next {
            self.note(parent, Turn::Moving(now));
        }
        is_next
    }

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

    /// The parents whose turn has come, each given once.
    pub fn invite(&mut self, now: Timestamp) -> Vec<Name> {
        let room = self.room(now);
        let next = self.waiting.iter_mut().take(room);
        next.filter_map(|(parent, invited)| (!std::mem::replace(invited, true)).then(|| parent.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_move_in_name_order_a_batch_at_a_time_and_a_late_one_halts_the_rest() {
        let mut gate = Gate::new(&Rollout { batch: 2, timeout: Duration::from_secs(60) });
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| Name::new("", name));
        let at = |second| Timestamp::from_second(second).unwrap();
        [&d, &c, &b, &a].iter().for_each(|parent| gate.note(parent, Turn::Waiting));
        assert_eq!([&c, &b, &a, &c].map(|parent| gate.admit(parent, at(0))), [false, true, true, false]);

        gate.note(&a, Turn::Done);
        assert_eq!((gate.invite(at(1)), gate.invite(at(1))), (vec![c.clone()], vec![]));
        assert!(gate.is_halted(at(60)) && !gate.admit(&c, at(60)));
        gate.note(&b, Turn::Done);
        assert_eq!(gate.invite(at(61)), [c, d]);
    }
}
