//! Whether the engine has finished starting, which `/readyz` shows.

use std::sync::{Arc, Weak};

/// Keeps the engine unready for as long as any clone of it lives.
#[derive(Clone, Default)]
pub struct Starting(Arc<()>);

#[derive(Clone)]
pub struct Readiness(Weak<()>);

impl Starting {
    pub fn readiness(&self) -> Readiness {
        Readiness(Arc::downgrade(&self.0))
    }
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.0.strong_count() == 0
    }
}
