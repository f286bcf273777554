//! Leader election. A leader that cannot renew its Lease stops writing after two thirds of it, and stands by.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{Election, Engine};
use crate::cluster::{Fence, Lease};
use crate::object::Name;

const STANDBY_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);

pub struct Candidate {
    lease: Lease,
    fence: Fence,
}

impl Candidate {
    pub fn new(engine: &Engine, election: &Election, fence: Fence) -> Candidate {
        let pod = engine.options.pod.as_ref();
        let namespace = election.namespace.as_deref().or(pod.and_then(|pod| pod.namespace.as_deref()));
        let name = Name::new(namespace.unwrap_or(engine.unfenced.default_namespace()), &election.id);
        let host = pod.map(|pod| pod.name.clone()).or(std::env::var("HOSTNAME").ok()).unwrap_or("bylaw".into());
        let identity = format!("{host}_{:016x}", getrandom::u64().unwrap_or(std::process::id().into()));
        Candidate { lease: Lease::new(engine.unfenced.clone(), name, identity, election.lease_duration), fence }
    }

    /// Never ends.
    pub async fn campaign(&mut self, engine: &Engine) {
        loop {
            let claimed = self.stand_by().await;
            tracing::info!(lease = %self.lease.name, "leading");
            self.fence.open_until(claimed + self.term());
            engine.leading.send_replace(true);
            self.renew(claimed).await;
            self.fence.close();
            engine.leading.send_replace(false);
            tracing::warn!(lease = %self.lease.name, "the Lease could not be renewed; standing by");
            sleep(STANDBY_POLL).await;
        }
    }

    /// How long a claim lets us write. The rest of the Lease is for writes that are on their way.
    fn term(&self) -> Duration {
        self.lease.duration * 2 / 3
    }

    /// Returns when the claim that succeeded began.
    async fn stand_by(&mut self) -> Instant {
        let mut said = None;
        loop {
            let began = Instant::now();
            let news = match timeout(self.lease.duration / 3, self.lease.claim()).await {
                Ok(Ok(true)) => return began,
                Ok(Ok(false)) => Ok(self.lease.holder().to_owned()),
                Ok(Err(failure)) => Err(failure.message),
                Err(_) => Err("the API server did not answer".into()),
            };
            match &news {
                _ if said.as_ref() == Some(&news) => {}
                Ok(leader) => tracing::info!(lease = %self.lease.name, leader, "standing by"),
                Err(error) => tracing::warn!(lease = %self.lease.name, error, "cannot claim the Lease"),
            }
            said = Some(news);
            sleep(STANDBY_POLL).await;
        }
    }

    /// Returns when the Lease is lost.
    async fn renew(&mut self, mut claimed: Instant) {
        let period = self.lease.duration / 5;
        let mut next = claimed + period;
        loop {
            let deadline = claimed + self.term();
            sleep_until(next.min(deadline)).await;
            let began = Instant::now();
            if began >= deadline {
                return;
            }
            match timeout_at(deadline.min(began + period), self.lease.claim()).await {
                Ok(Ok(true)) => {
                    (claimed, next) = (began, began + period);
                    self.fence.open_until(claimed + self.term());
                }
                Ok(Ok(false)) => return,
                _ => next = Instant::now() + RETRY,
            }
        }
    }

    /// Stops writing, and hands over at once.
    pub async fn resign(&mut self) {
        self.fence.close();
        if !matches!(timeout(Duration::from_secs(2), self.lease.release()).await, Ok(Ok(()))) {
            tracing::warn!(lease = %self.lease.name, "cannot release the Lease, so it must run out");
        }
    }
}
