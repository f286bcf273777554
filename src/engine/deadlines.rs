//! The moments of the wall clock at which parents are to be woken.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::job::Key;

/// A sleep follows neither a clock that is set nor a machine that is suspended, so a long one is taken in parts.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(super) struct Deadlines {
    in_order: BTreeSet<(Timestamp, Key)>,
    by_key: HashMap<Key, Timestamp>,
    pub clock: Box<dyn Fn() -> Timestamp + Send>,
}

impl Default for Deadlines {
    fn default() -> Deadlines {
        Deadlines { in_order: BTreeSet::new(), by_key: HashMap::new(), clock: Box::new(Timestamp::now) }
    }
}

impl Deadlines {
    pub fn set(&mut self, key: &Key, moment: Option<Timestamp>) {
        let old = match moment {
            Some(moment) => self.by_key.insert(key.clone(), moment),
            None => self.by_key.remove(key),
        };
        if old != moment {
            old.map(|old| self.in_order.remove(&(old, key.clone())));
            self.in_order.extend(moment.map(|moment| (moment, key.clone())));
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Key) -> bool) {
        self.in_order.retain(|(_, key)| keep(key));
        self.by_key.retain(|key, _| keep(key));
    }

    /// Takes a parent whose moment has come.
    pub fn pop_due(&mut self) -> Option<Key> {
        self.sleep().filter(Duration::is_zero)?;
        let (_, key) = self.in_order.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }

    /// How long nothing is due for certain. None if nothing ever is.
    pub fn sleep(&self) -> Option<Duration> {
        let (first, _) = self.in_order.first()?;
        Some(Duration::try_from(first.duration_since((self.clock)())).unwrap_or_default().min(LONGEST_SLEEP))
    }
}
