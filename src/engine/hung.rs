//! The running jobs whose requests hang, and the choice of which must give up its worker to a job that waits.
//!
//! A job that is displaced drops its request, so hanging takes no more connections than there are workers.

use tokio::sync::oneshot;

use super::job::{Key, Subject};

/// In the order in which they began to hang.
#[derive(Default)]
pub struct Hung(Vec<(Key, State)>);

enum State {
    /// It hung before, and has not yet this time.
    Retrying,
    /// The channel is open while the request hangs.
    Hanging(oneshot::Sender<()>),
    Displaced,
}

impl Hung {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether a job hangs in a subject's namespace, which is what most webhooks select by.
    pub fn is_beside(&self, subject: &Subject) -> bool {
        let Subject::Parent(name) = subject else { return false };
        self.0.iter().any(|(key, _)| matches!(&key.subject, Subject::Parent(it) if it.namespace() == name.namespace()))
    }

    /// Notes the start of a job that is expected to hang.
    pub fn retries(&mut self, key: &Key) {
        self.0.push((key.clone(), State::Retrying));
    }

    /// Notes a request that hangs. The receiver is told if its job is displaced.
    pub fn hangs(&mut self, key: &Key) -> oneshot::Receiver<()> {
        let (tell, told) = oneshot::channel();
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, state)) => *state = State::Hanging(tell),
            None => self.0.push((key.clone(), State::Hanging(tell))),
        }
        told
    }

    /// Displaces the latest job that is waiting for a request, unless one is leaving already. The first are spared.
    pub fn displace(&mut self, spared: usize) {
        if self.0.iter().any(|(_, state)| matches!(state, State::Displaced)) {
            return;
        }
        let mut states = self.0.iter_mut().skip(spared).map(|(_, state)| state);
        let latest = states.rfind(|state| matches!(state, State::Hanging(tell) if !tell.is_closed()));
        if let Some(State::Hanging(tell)) = latest.map(|state| std::mem::replace(state, State::Displaced)) {
            // If the answer has come just now, the job stops at its next request.
            let _ = tell.send(());
        }
    }

    pub fn is_displaced(&self, key: &Key) -> bool {
        self.0.iter().any(|(known, state)| known == key && matches!(state, State::Displaced))
    }

    /// Forgets a job that has ended, and tells whether it hung.
    pub fn finish(&mut self, key: &Key) -> bool {
        let index = self.0.iter().position(|(known, _)| known == key);
        index.is_some_and(|index| !matches!(self.0.remove(index).1, State::Retrying))
    }
}
