//! Keeping the credential fresh. It is read again when the server rejects it, when its files change, and before it expires.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use super::backoff::delay_after;
use super::connect::{Loaded, Source};
use super::transport::Transport;

/// How long requests go without a look at the credential's files.
const CHECK_EVERY: Duration = Duration::from_secs(10);
/// The longest gap between renewals that do not help. It leaves time for two within a Lease's term.
const MAX_RENEWAL_DELAY: Duration = Duration::from_secs(4);
/// How long a plugin may hang before another is run.
const PLUGIN_LIMIT: Duration = Duration::from_secs(60);

/// Tells one reading of the credential from the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Generation(u64);

pub(super) struct Credential {
    source: Source,
    current: Mutex<Current>,
    /// Held during a renewal, so that many rejected requests cause one.
    renewals: tokio::sync::Mutex<Renewals>,
}

struct Current {
    loaded: Loaded,
    generation: Generation,
    next_check: Instant,
}

/// Spaces renewals out while they do not help.
#[derive(Default)]
struct Renewals {
    in_a_row: u32,
    next: Option<Instant>,
}

impl Renewals {
    /// Whether one may begin now. If so, it is counted.
    fn begin(&mut self) -> bool {
        let now = Instant::now();
        match self.next {
            Some(next) if now < next => return false,
            Some(next) if now < next + PLUGIN_LIMIT => self.in_a_row = self.in_a_row.saturating_add(1),
            _ => self.in_a_row = 1,
        }
        self.next = Some(now + delay_after(self.in_a_row.saturating_add(3), MAX_RENEWAL_DELAY));
        true
    }
}

impl Credential {
    pub fn new(source: Source, loaded: Loaded) -> Arc<Credential> {
        let current = Current { loaded, generation: Generation(0), next_check: Instant::now() + CHECK_EVERY };
        Arc::new(Credential { source, current: Mutex::new(current), renewals: Default::default() })
    }

    /// The transport for a request. Now and then this starts a look at the files, which no request waits for.
    pub fn transport(self: &Arc<Self>) -> (Transport, Generation) {
        let (mut current, now) = (self.current.lock(), Instant::now());
        if now >= current.next_check && (current.loaded.expires.is_some() || !current.loaded.files.is_empty()) {
            current.next_check = now + CHECK_EVERY;
            let is_ending = current.loaded.expires.is_some_and(|end| end < Timestamp::now() + 2 * CHECK_EVERY);
            let (credential, files, generation) = (self.clone(), current.loaded.files.clone(), current.generation);
            tokio::spawn(async move {
                if is_ending || spawn_blocking(move || files.have_changed()).await.unwrap_or(false) {
                    credential.renew(generation).await;
                }
            });
        }
        (current.loaded.transport.clone(), current.generation)
    }

    /// Replaces a credential, unless that was done a moment ago, and tells whether there is a later one now.
    pub async fn renew(self: &Arc<Self>, stale: Generation) -> bool {
        let credential = self.clone();
        // In a task, so that a slow plugin's answer is kept though the request that needed it gives up.
        let renewal = tokio::spawn(async move {
            let mut renewals = credential.renewals.lock().await;
            let is_stale = || credential.current.lock().generation == stale;
            if is_stale() && renewals.begin() {
                credential.load().await;
            }
            !is_stale()
        });
        renewal.await.unwrap_or(false)
    }

    async fn load(&self) {
        match timeout(PLUGIN_LIMIT, self.source.load()).await {
            Ok(Ok(loaded)) => {
                tracing::debug!("credential read again");
                let mut current = self.current.lock();
                (current.loaded, current.generation) = (loaded, Generation(current.generation.0 + 1));
            }
            Ok(Err(error)) => tracing::warn!(error, "cannot renew the credential"),
            Err(_) => tracing::warn!(error = "its plugin does not answer", "cannot renew the credential"),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn renewals_that_do_not_help_are_spaced_out_but_never_far() {
        let (mut renewals, mut times) = (Renewals::default(), Vec::new());
        for _ in 0..600 {
            times.extend(renewals.begin().then(Instant::now));
            advance(Duration::from_millis(100)).await;
        }
        assert!(times.len() < 25, "{}", times.len());
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] <= MAX_RENEWAL_DELAY));
    }
}
