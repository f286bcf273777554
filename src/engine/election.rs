//! Leader election. A leader that cannot renew its Lease stops writing after two thirds of it, and stands by.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::leadership::{Leadership, Role};
use super::options::{Election, Pod};
use crate::cluster::{Client, Fence, Lease};
use crate::object::{Failure, Name};

const STANDBY_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);

/// The Lease that this replica stands for, under an identity that no other process has.
pub fn lease(client: Client, election: &Election, pod: Option<&Pod>) -> Lease {
    let namespace = election.namespace.as_deref().or(pod.and_then(|pod| pod.namespace.as_deref()));
    let name = Name::new(namespace.unwrap_or(client.default_namespace()), &election.id);
    let host = pod.map(|pod| pod.name.clone()).or(std::env::var("HOSTNAME").ok()).unwrap_or("bylaw".into());
    let identity = format!("{host}_{:016x}", getrandom::u64().unwrap_or(std::process::id().into()));
    Lease::new(client, name, identity, election.lease_duration)
}

/// What came of one attempt to take or renew the lock.
#[derive(PartialEq)]
pub enum Claim {
    Won,
    HeldBy(String),
    Failed(String),
}

/// The requests of an election. The [`Elector`] decides when to make them.
pub trait Lock {
    async fn try_claim(&mut self) -> Claim;

    /// What is left of a pause that the server asked for.
    fn pause(&self) -> Duration {
        Duration::ZERO
    }
}

impl Lock for Lease {
    async fn try_claim(&mut self) -> Claim {
        match self.claim().await {
            Ok(true) => Claim::Won,
            Ok(false) => Claim::HeldBy(self.holder().into()),
            Err(Failure { message, .. }) => Claim::Failed(message),
        }
    }

    fn pause(&self) -> Duration {
        self.pause_left()
    }
}

/// How long to wait after a failed renewal. A pause that would cost the Lease is cut to half the time that is left.
fn retry_delay(pause: Duration, left: Duration) -> Duration {
    RETRY.max(if pause + 2 * RETRY <= left { pause } else { pause.min(left / 2) })
}

/// Sets this replica's role, and opens its fence, by how its claims fare.
pub struct Elector {
    lease_name: Name,
    lease_duration: Duration,
    fence: Fence,
    leadership: Leadership,
}

impl Elector {
    pub fn new(lease_name: Name, lease_duration: Duration, fence: Fence, leadership: Leadership) -> Elector {
        Elector { lease_name, lease_duration, fence, leadership }
    }

    /// Stands by and leads in alternation, for ever.
    pub async fn campaign(&self, lock: &mut impl Lock) {
        loop {
            let claimed = self.acquire(lock).await;
            tracing::info!(lease = %self.lease_name, "leading");
            self.fence.open_until(claimed + self.term());
            self.leadership.set(Role::Leader);
            self.renew(lock, claimed).await;
            self.fence.close();
            self.leadership.set(Role::Standby);
            tracing::warn!(lease = %self.lease_name, "the Lease could not be renewed; standing by");
            sleep(STANDBY_POLL).await;
        }
    }

    /// How long a claim lets us write. The rest of the Lease is for writes that are on their way.
    fn term(&self) -> Duration {
        self.lease_duration * 2 / 3
    }

    /// Claims the lock until that succeeds, and returns when the last claim began.
    async fn acquire(&self, lock: &mut impl Lock) -> Instant {
        let mut logged = None;
        loop {
            let began = Instant::now();
            let claim = timeout(self.lease_duration / 3, lock.try_claim()).await;
            let claim = claim.unwrap_or_else(|_| Claim::Failed("the API server did not answer".into()));
            match &claim {
                Claim::Won => return began,
                _ if logged.as_ref() == Some(&claim) => {}
                Claim::HeldBy(leader) => tracing::info!(lease = %self.lease_name, leader, "standing by"),
                Claim::Failed(error) => tracing::warn!(lease = %self.lease_name, error, "cannot claim the Lease"),
            }
            logged = Some(claim);
            sleep(STANDBY_POLL.max(lock.pause())).await;
        }
    }

    /// Renews the lock until it is lost.
    async fn renew(&self, lock: &mut impl Lock, mut claimed: Instant) {
        let period = self.lease_duration / 5;
        let mut next = claimed + period;
        loop {
            let deadline = claimed + self.term();
            sleep_until(next.min(deadline)).await;
            let began = Instant::now();
            if began >= deadline {
                return;
            }
            match timeout_at(deadline.min(began + period), lock.try_claim()).await {
                Ok(Claim::Won) => {
                    (claimed, next) = (began, began + period);
                    self.fence.open_until(claimed + self.term());
                }
                Ok(Claim::HeldBy(_)) => return,
                Ok(Claim::Failed(_)) | Err(_) => {
                    let now = Instant::now();
                    next = now + retry_delay(lock.pause(), deadline.saturating_duration_since(now));
                }
            }
        }
    }

    /// Stops writing, and hands over at once.
    pub async fn resign(&self, lease: &mut Lease) {
        self.fence.close();
        if !matches!(timeout(Duration::from_secs(2), lease.release()).await, Ok(Ok(()))) {
            tracing::warn!(lease = %self.lease_name, "cannot release the Lease, so it must run out");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: u64 = 1_000_000;

    /// Given the millisecond at which a claim begins, says how long it takes and what comes of it.
    type Script = fn(u64) -> (u64, Claim);

    struct Scripted {
        script: Script,
        start: Instant,
        claims: Vec<u64>,
    }

    impl Lock for Scripted {
        async fn try_claim(&mut self) -> Claim {
            let now = self.start.elapsed().as_millis() as u64;
            self.claims.push(now);
            let (takes, claim) = (self.script)(now);
            sleep(Duration::from_millis(takes)).await;
            claim
        }
    }

    /// Campaigns for a Lease of 15 s, and asserts at each millisecond given whether it leads and may write.
    /// Returns when the claims began.
    async fn campaign(script: Script, leads_at: &[(u64, bool)]) -> Vec<u64> {
        let (fence, leadership, start) = (Fence::default(), Leadership::new(Role::Standby), Instant::now());
        let elector = Elector::new(Name::new("", "lease"), Duration::from_secs(15), fence.clone(), leadership.clone());
        let mut lock = Scripted { script, start, claims: Vec::new() };
        let check = async {
            for &(at, leads) in leads_at {
                sleep_until(start + Duration::from_millis(at)).await;
                assert_eq!((leadership.is_leader(), fence.is_open()), (leads, leads), "at {at} ms");
            }
        };
        tokio::select! {
            () = elector.campaign(&mut lock) => panic!("the campaign ended"),
            () = check => lock.claims,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_asks_each_second_and_a_leader_renews_each_fifth_of_the_lease() {
        let script: Script = |now| (0, if now < 2000 { Claim::HeldBy("other".into()) } else { Claim::Won });
        let claims = campaign(script, &[(1999, false), (2001, true), (15_000, true)]).await;
        assert_eq!(claims, [0, 1000, 2000, 5000, 8000, 11_000, 14_000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_steps_down_two_thirds_of_the_lease_after_its_last_good_claim_began() {
        let failing: Script = |now| if now <= 3000 { (900, Claim::Won) } else { (0, Claim::Failed("no".into())) };
        let hanging: Script = |now| (if now <= 3000 { 900 } else { NEVER }, Claim::Won);
        for script in [failing, hanging] {
            campaign(script, &[(899, false), (901, true), (12_999, true), (13_001, false)]).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_renewal_is_retried_soon_and_costs_no_leadership() {
        let script: Script = |now| (0, if (1..3500).contains(&now) { Claim::Failed("no".into()) } else { Claim::Won });
        let claims = campaign(script, &[(3400, true), (10_100, true)]).await;
        assert_eq!(claims, [0, 3000, 3250, 3500, 6500, 9500]);
    }

    #[test]
    fn a_renewal_waits_for_a_pause_unless_that_would_cost_the_lease() {
        for (pause, left, wanted) in [(0, 7000, 250), (5000, 7000, 5000), (10_000, 7000, 3500), (10_000, 300, 250)] {
            let [pause, left, wanted] = [pause, left, wanted].map(Duration::from_millis);
            assert_eq!(retry_delay(pause, left), wanted);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_finds_another_holder_steps_down_at_once_and_can_lead_again() {
        let script: Script =
            |now| (0, if (1..6000).contains(&now) { Claim::HeldBy("other".into()) } else { Claim::Won });
        campaign(script, &[(2999, true), (3001, false), (5999, false), (6001, true)]).await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_gives_up_on_a_claim_after_a_third_of_the_lease() {
        assert_eq!(campaign(|_| (NEVER, Claim::Won), &[(13_000, false)]).await, [0, 6000, 12_000]);
    }
}
