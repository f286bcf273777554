//! What is kept of one rule's parents from one reconcile to the next.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::watches::Subscription;
use crate::object::{Name, Object};
use crate::plan::{Memory, Outcome, Roster, State, Trace};

#[derive(Default)]
pub struct Parents {
    served: Mutex<HashMap<Name, Parent>>,
    /// What is still of use of parents that were released.
    released: Mutex<HashMap<Name, Memory>>,
}

#[derive(Default)]
struct Parent {
    state: State,
    /// Most parents have none.
    memory: Option<Box<Memory>>,
    trace: Trace,
    subscriptions: Box<[Subscription]>,
}

impl Parents {
    /// Takes out the planner's memory of a parent, which [`Parents::store`] puts back.
    pub fn take_memory(&self, name: &Name) -> Memory {
        if let Some(memory) = self.released.lock().remove(name) {
            return memory;
        }
        let (memory, trace) =
            self.served.lock().get_mut(name).map(|it| (it.memory.take(), it.trace)).unwrap_or_default();
        let mut memory = memory.map_or_else(Memory::default, |memory| *memory);
        memory.trace = trace;
        memory
    }

    /// Gives updates of a parent's children to its roster. None if it must be planned.
    pub fn absorb(&self, name: &Name, updates: &[Arc<Object>]) -> Option<Outcome> {
        // It is taken out, so that its expressions do not run under the lock.
        let mut roster: Box<Roster> = self.served.lock().get_mut(name)?.memory.as_mut()?.roster.take()?;
        let outcome = roster.absorb(updates, Timestamp::now())?;
        self.served.lock().get_mut(name)?.memory.as_mut()?.roster = Some(roster);
        Some(outcome)
    }

    /// Keeps what a reconcile left, or forgets a parent that it released.
    pub fn store(&self, name: &Name, state: State, memory: Memory, subscriptions: Vec<Subscription>) {
        if state == State::Released {
            self.served.lock().remove(name);
            return self.store_released(name, memory);
        }
        let (trace, memory) = (memory.trace, (!memory.is_empty()).then(|| Box::new(memory)));
        let mut parent = Parent { state, memory, trace, subscriptions: subscriptions.into() };
        let mut parents = self.served.lock();
        let earlier = parents.remove(name).unwrap_or_default();
        if state == State::Superseded {
            // The plan was cut short, and may not have come to all that the parent reads.
            parent.state = earlier.state;
            if parent.subscriptions.len() < earlier.subscriptions.len() {
                parent.subscriptions = earlier.subscriptions;
            }
        }
        parents.insert(name.clone(), parent);
    }

    fn store_released(&self, name: &Name, memory: Memory) {
        let (mut released, now) = (self.released.lock(), Timestamp::now());
        if memory.outlasts_release(now) {
            // Only when the table is full, so that the cost is spread over the insertions.
            if released.len() == released.capacity() {
                released.retain(|_, memory| memory.outlasts_release(now));
            }
            released.insert(name.clone(), memory);
        }
    }

    pub fn forget(&self, name: &Name) {
        self.served.lock().remove(name);
        self.released.lock().remove(name);
    }

    pub fn forget_all(&self) {
        self.released.lock().clear();
        self.served.lock().clear();
    }

    pub fn names(&self) -> Vec<Name> {
        self.served.lock().keys().cloned().collect()
    }

    pub fn count(&self, state: State) -> usize {
        self.served.lock().values().filter(|parent| parent.state == state).count()
    }
}
