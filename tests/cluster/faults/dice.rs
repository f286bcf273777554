//! Choices that a seed fixes.

use std::time::Duration;

use bylaw::object::digest::Digest;

use crate::harness::{Call, Fault};

pub struct Dice {
    seed: String,
    rolls: u64,
}

impl Dice {
    pub fn new(seed: &str) -> Dice {
        Dice { seed: seed.into(), rolls: 0 }
    }

    /// Dice of their own, for choices whose number depends on timing.
    pub fn fork(&mut self) -> Dice {
        Dice::new(&self.below(u64::MAX).to_string())
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.rolls += 1;
        Digest::of(&[&self.seed, &self.rolls.to_string()]) % limit
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().max(1) as u64) as usize)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.sort_by_cached_key(|_| self.below(u64::MAX));
    }

    /// The fate of one request. Three in ten fail.
    pub fn fault(&mut self, call: &Call) -> Option<Fault> {
        Some(match self.below(40) {
            0 | 1 => Fault::Drop,
            2 | 3 => Fault::Delay(Duration::from_millis(100 + self.below(1500))),
            4 => Fault::Hang,
            5..=8 if call.is_watch() => Fault::Status(410),
            5..=8 => Fault::LoseReply,
            9 => Fault::Status(429),
            10 | 11 => Fault::Status(500),
            _ => return None,
        })
    }
}
