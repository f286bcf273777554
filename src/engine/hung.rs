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
        self.0.iter().any(|(key, _)| are_neighbours(&key.subject, subject))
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

    /// Displaces the latest job that is waiting for a request, unless one is leaving already. The first are spared,
    /// and the first of each namespace before any second: one that hangs apart from the rest may only be slow.
    pub fn displace(&mut self, spared: usize) {
        if self.0.iter().any(|(_, state)| matches!(state, State::Displaced)) {
            return;
        }
        let mut order: Vec<_> = (0..self.0.len()).collect();
        order.sort_by_cached_key(|&index| self.follows_a_neighbour(index));
        let waits = |index: &usize| matches!(&self.0[*index].1, State::Hanging(tell) if !tell.is_closed());
        let latest = order.into_iter().skip(spared).rfind(waits);
        if let Some(State::Hanging(tell)) =
            latest.map(|index| std::mem::replace(&mut self.0[index].1, State::Displaced))
        {
            // If the answer has come just now, the job stops at its next request.
            let _ = tell.send(());
        }
    }

    fn follows_a_neighbour(&self, index: usize) -> bool {
        self.0[..index].iter().any(|(key, _)| are_neighbours(&key.subject, &self.0[index].0.subject))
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

fn are_neighbours(one: &Subject, other: &Subject) -> bool {
    matches!((one, other), (Subject::Parent(one), Subject::Parent(other)) if one.namespace() == other.namespace())
}
