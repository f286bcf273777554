//! What is kept of one rule's parents from one reconcile to the next.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::watches::Subscription;
use crate::object::Name;
use crate::plan::{Memory, State, Trace};

#[derive(Default)]
pub struct Parents(Mutex<HashMap<Name, Parent>>);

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
        let (memory, trace) = self.0.lock().get_mut(name).map(|it| (it.memory.take(), it.trace)).unwrap_or_default();
        let mut memory = memory.map_or_else(Memory::default, |memory| *memory);
        memory.trace = trace;
        memory
    }

    /// Keeps what a reconcile left, or forgets a parent that it released.
    pub fn store(&self, name: &Name, state: State, memory: Memory, subscriptions: Vec<Subscription>) {
        let (trace, memory) = (memory.trace, (!memory.is_empty()).then(|| Box::new(memory)));
        let mut parent = Parent { state, memory, trace, subscriptions: subscriptions.into() };
        let mut parents = self.0.lock();
        let earlier = parents.remove(name).unwrap_or_default();
        if state == State::Superseded {
            // The plan was cut short, and may not have come to all that the parent reads.
            parent.state = earlier.state;
            if parent.subscriptions.len() < earlier.subscriptions.len() {
                parent.subscriptions = earlier.subscriptions;
            }
        }
        if parent.state != State::Released {
            parents.insert(name.clone(), parent);
        }
    }

    pub fn forget(&self, name: &Name) {
        self.0.lock().remove(name);
    }

    pub fn forget_all(&self) {
        self.0.lock().clear();
    }

    pub fn names(&self) -> Vec<Name> {
        self.0.lock().keys().cloned().collect()
    }

    pub fn count(&self, state: State) -> usize {
        self.0.lock().values().filter(|parent| parent.state == state).count()
    }
}
