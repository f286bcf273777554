//! Whether this replica is the one that writes.

use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Leader,
    Standby,
}

/// This replica's role. Clones share it.
#[derive(Clone)]
pub struct Leadership(watch::Sender<Role>);

impl Leadership {
    pub fn new(role: Role) -> Leadership {
        Leadership(watch::Sender::new(role))
    }

    pub fn is_leader(&self) -> bool {
        *self.0.borrow() == Role::Leader
    }

    pub fn set(&self, role: Role) {
        self.0.send_replace(role);
    }

    /// Waits until this replica has the role.
    pub async fn until(&self, role: Role) {
        // The sender is ours, so the channel is never closed.
        let _ = self.0.subscribe().wait_for(|now| *now == role).await;
    }
}
