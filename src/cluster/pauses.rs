//! The pauses that the server has asked for with `Retry-After`, and which requests they hold back.
//!
//! A pause is for the path that was refused. Only when several paths are refused in a row does it hold the others
//! too, and then one request a second goes through, whose success ends that.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::{Timestamp, fmt::rfc2822};
use serde_json::Value;
use tokio::time::Instant;

use crate::object::{Failure, FailureKind};

const MAX_PAUSE: Duration = Duration::from_secs(60);
/// How many paths must be refused, with no success in between, for the server as a whole to count as busy.
const BUSY_AFTER: usize = 3;
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// The pause that an answer asks for, in its `Retry-After` header or its `Status`.
pub(super) fn asked_for(code: u16, header: Option<&str>, status: &Value) -> Option<Duration> {
    // This is no overload: a new CRD's cache fills within milliseconds, and every new rule would wait a second for it.
    if !(code == 429 || code >= 500) || status["message"] == "storage is (re)initializing" {
        return None;
    }
    let until_date = |date| {
        let date = rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        u64::try_from(date.as_second() - Timestamp::now().as_second()).ok()
    };
    let in_header = header.and_then(|text| text.trim().parse().ok().or_else(|| until_date(text)));
    let seconds = in_header.max(status["details"]["retryAfterSeconds"].as_u64()).filter(|seconds| *seconds > 0)?;
    Some(Duration::from_secs(seconds).min(MAX_PAUSE))
}

/// A request may not be sent yet.
#[derive(Clone)]
pub(super) struct Pause {
    pub until: Instant,
    /// What the request fails with if it cannot wait.
    pub failure: Failure,
}

/// What a refusal says of other requests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Path,
    MaybeServer,
}

/// The pauses of either reads or writes, since a server limits those apart.
#[derive(Default)]
pub(super) struct Pauses {
    paths: HashMap<String, Pause>,
    /// The paths refused since the last success.
    refused: Vec<String>,
    busy: Option<Busy>,
}

struct Busy {
    until: Instant,
    next_probe: Instant,
}

impl Pauses {
    /// What holds a request back. If nothing does, the caller is taken to send it.
    pub fn admit(&mut self, path: &str) -> Option<Pause> {
        if self.paths.is_empty() {
            return None;
        }
        let now = Instant::now();
        if let Some(pause) = self.paths.get(path).filter(|pause| now < pause.until) {
            return Some(pause.clone());
        }
        let busy = self.busy.as_mut().filter(|busy| now < busy.until)?;
        if now >= busy.next_probe {
            busy.next_probe = now + PROBE_EVERY;
            return None;
        }
        let failure = Failure::new(FailureKind::Transient, "the API server is busy, and has asked for a pause");
        Some(Pause { until: busy.next_probe.min(busy.until), failure })
    }

    pub fn refused(&mut self, path: &str, pause: Pause, extent: Extent) {
        let now = Instant::now();
        self.paths.retain(|_, pause| now < pause.until);
        let is_busy = self.busy.as_ref().is_some_and(|busy| now < busy.until);
        if extent == Extent::MaybeServer && !is_busy && !self.refused.iter().any(|known| known == path) {
            self.refused.push(path.into());
        }
        if self.refused.len() == BUSY_AFTER {
            self.refused.clear();
            self.busy = Some(Busy { until: pause.until, next_probe: now + PROBE_EVERY });
        }
        self.paths.insert(path.into(), pause);
    }

    pub fn succeeded(&mut self) {
        if !self.paths.is_empty() {
            let now = Instant::now();
            self.paths.retain(|_, pause| now < pause.until);
            (self.refused, self.busy) = (Vec::new(), None);
        }
    }

    /// When the last pause of a collection or its objects ends.
    pub fn end_within(&self, collection: &str) -> Option<Instant> {
        self.paths.iter().filter(|(path, _)| path.starts_with(collection)).map(|(_, pause)| pause.until).max()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;

    use super::*;

    const TEN: Duration = Duration::from_secs(10);

    #[test]
    fn a_pause_is_read_from_the_header_or_the_status_and_is_bounded() {
        let details = json!({"details": {"retryAfterSeconds": 7}});
        for (code, header, status, seconds) in [
            (429, Some("3"), &Value::Null, Some(3)),
            (503, None, &details, Some(7)),
            (429, Some("3"), &details, Some(7)),
            (429, Some("18446744073709551615"), &Value::Null, Some(60)),
            (503, Some("Fri, 31 Dec 2100 23:59:59 GMT"), &Value::Null, Some(60)),
            (503, Some("Fri, 31 Dec 1999 23:59:59 GMT"), &Value::Null, None),
            (429, Some("0"), &Value::Null, None),
            (429, Some("soon"), &Value::Null, None),
            (429, Some("1"), &json!({"message": "storage is (re)initializing"}), None),
            (409, Some("3"), &details, None),
        ] {
            assert_eq!(asked_for(code, header, status), seconds.map(Duration::from_secs), "{code} {header:?}");
        }
    }

    fn refusing(paths: &[&str], extent: Extent) -> Pauses {
        let mut pauses = Pauses::default();
        let pause = Pause { until: Instant::now() + TEN, failure: Failure::new(FailureKind::Transient, "later") };
        paths.iter().for_each(|path| pauses.refused(path, pause.clone(), extent));
        pauses
    }

    #[tokio::test(start_paused = true)]
    async fn one_object_or_a_webhook_holds_back_no_other_request() {
        for (paths, extent) in [(["a", "a", "a"], Extent::MaybeServer), (["a", "b", "c"], Extent::Path)] {
            let mut pauses = refusing(&paths, extent);
            assert!(pauses.admit("other").is_none());
            pauses.succeeded();
            assert_eq!(pauses.admit("a").map(|pause| pause.until), Some(Instant::now() + TEN));
            advance(TEN).await;
            assert!(pauses.admit("a").is_none());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_server_gets_one_new_request_a_second_until_one_succeeds() {
        let mut pauses = refusing(&["a", "b", "c"], Extent::MaybeServer);
        let held = |pauses: &mut Pauses| ["a", "x", "y"].map(|path| pauses.admit(path).is_some());
        assert_eq!(held(&mut pauses), [true, true, true]);
        advance(PROBE_EVERY).await;
        assert_eq!(held(&mut pauses), [true, false, true]);
        pauses.succeeded();
        assert_eq!(held(&mut pauses), [true, false, false]);
    }
}
