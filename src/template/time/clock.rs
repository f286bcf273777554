//! The time of one reconcile, and the first moment at which one of its answers changes.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use minijinja::value::Object;
use minijinja::{State, Value};
use parking_lot::Mutex;

use crate::template::data::{Context, Data};
use crate::template::path::CLOCK;

#[derive(Debug)]
pub(crate) struct Clock {
    now: Timestamp,
    next_change: Mutex<Option<Timestamp>>,
}

impl Object for Clock {}

impl Clock {
    pub fn new(now: Timestamp) -> Arc<Clock> {
        Arc::new(Clock { now, next_change: Mutex::default() })
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn has_reached(&self, moment: Timestamp) -> bool {
        self.changes_at(moment);
        moment <= self.now
    }

    /// Notes that an answer holds only until then.
    pub fn changes_at(&self, moment: Timestamp) {
        let mut next = self.next_change.lock();
        if moment > self.now && next.is_none_or(|next| moment < next) {
            *next = Some(moment);
        }
    }

    pub fn next_change(&self) -> Option<Timestamp> {
        *self.next_change.lock()
    }

    pub(super) fn of(state: &State) -> Option<Arc<Clock>> {
        state.lookup(CLOCK)?.downcast_object()
    }
}

impl Context {
    pub(crate) fn with_clock(&self, clock: &Arc<Clock>) -> Context {
        self.with(CLOCK, Data(Value::from_dyn_object(clock.clone())))
    }
}
