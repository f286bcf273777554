//! Two engines on one parent. Each finds its report overwritten, so both slow down, say so, and delete nothing.
//!
//! While that lasts each signs the record, which the other then rewrites. So neither takes the other for gone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Input;
use super::record::{ANNOTATION_PREFIX, details};
use super::stored::Signature;
use crate::kinds;
use crate::object::json;
use crate::rule::RECORD_FIELD;

/// Fewer overwritten reports than this may be chance, such as a restore.
const CONTESTED_FROM: u32 = 3;
const MAX_DELAY: Duration = Duration::from_secs(64);
/// How long a rival may take to answer, beyond its delay.
const GRACE: Duration = Duration::from_secs(5);
/// How long overwritten reports add up.
const MEMORY: Duration = Duration::from_secs(60);

/// The rule's record on a parent, whoever wrote it.
fn record(input: &Input, parent: &Value) -> Option<Value> {
    if input.record_in_status {
        return parent["status"].get(RECORD_FIELD).cloned();
    }
    let text = &parent["metadata"]["annotations"][format!("{ANNOTATION_PREFIX}{}", input.operator.rule.name)];
    serde_json::from_str(text.as_str()?).ok()
}

/// A hash of the record, and of the status fields and conditions that it lists. None without a record.
pub(super) fn report_hash(input: &Input, parent: &Value) -> Option<NonZeroU32> {
    let (record, mut hasher) = (record(input, parent)?, DefaultHasher::new());
    let details = details(&record).unwrap_or_default();
    let names = |key| json::items(&details[key]).iter().filter_map(Value::as_str);
    names("fields").for_each(|key| parent["status"][key].hash(&mut hasher));
    names("conditions").for_each(|name| kinds::condition(parent, name).hash(&mut hasher));
    record.hash(&mut hasher);
    NonZeroU32::new(hasher.finish() as u32)
}

/// Who signed the record, if anyone did.
pub(super) fn signature(input: &Input, parent: &Value) -> Option<Signature> {
    Signature::deserialize(&details(&record(input, parent)?)?["signature"]).ok()
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Rivalry {
    /// How many reports were overwritten.
    count: u32,
    /// When we last answered one.
    answered: Timestamp,
    /// The other engine's name, if it has signed.
    pub rival: Option<String>,
    pub is_reported: bool,
}

impl Rivalry {
    /// The rivalry once we answer a report that is not ours.
    pub fn answer(earlier: Option<Rivalry>, theirs: Option<Signature>, now: Timestamp) -> Rivalry {
        let (count, rival, is_reported) = earlier.map_or((0, None, false), |it| (it.count, it.rival, it.is_reported));
        let count = count.saturating_add(1).max(theirs.as_ref().map_or(0, |it| it.count));
        Rivalry { count, answered: now, rival: theirs.map(|it| it.engine).or(rival), is_reported }
    }

    fn delay(count: u32) -> Duration {
        let doublings = count.checked_sub(CONTESTED_FROM);
        doublings.map_or(Duration::ZERO, |times| Duration::from_secs(1 << times.min(16)).min(MAX_DELAY))
    }

    fn left_of(&self, period: Duration, now: Timestamp) -> Option<Duration> {
        period.checked_sub(now.duration_since(self.answered).try_into().unwrap_or_default()).filter(|it| !it.is_zero())
    }

    /// How long our next answer must wait.
    pub fn next_answer(&self, now: Timestamp) -> Option<Duration> {
        self.left_of(Rivalry::delay(self.count), now)
    }

    /// How long the rival may still be there, though it has not answered.
    pub fn lasts(&self, now: Timestamp) -> Option<Duration> {
        self.left_of(Rivalry::delay(self.count.saturating_add(1)) + GRACE, now)
    }

    pub fn is_forgotten(&self, now: Timestamp) -> bool {
        self.lasts(now).is_none() && (self.is_contested() || self.left_of(MEMORY, now).is_none())
    }

    pub fn is_contested(&self) -> bool {
        self.count >= CONTESTED_FROM
    }

    /// One overwritten report is signed only if a deletion hangs on whether there is a rival.
    pub fn signature(&self, engine: String, withholds_deletion: bool) -> Option<Signature> {
        (self.count > 1 || self.rival.is_some() || withholds_deletion)
            .then_some(Signature { engine, count: self.count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_slow_down_to_one_a_minute_and_neither_side_gives_the_other_up_meanwhile() {
        let (mut sides, mut now, mut answers) = ([None::<Rivalry>, None], Timestamp::UNIX_EPOCH, 0);
        while now < Timestamp::UNIX_EPOCH + Duration::from_secs(600) {
            let (own, other) = (answers % 2, 1 - answers % 2);
            now += sides[own].as_ref().and_then(|it| it.next_answer(now)).unwrap_or_default();
            assert!(sides[other].as_ref().is_none_or(|it| it.lasts(now).is_some()), "after {answers} answers");
            let theirs = sides[other].as_ref().and_then(|it| it.signature(other.to_string(), false));
            sides[own] = Some(Rivalry::answer(sides[own].take(), theirs, now));
            answers += 1;
        }
        assert!((30..40).contains(&answers), "{answers}");
        let last = sides[0].take().unwrap();
        assert_eq!((last.is_contested(), last.rival.as_deref()), (true, Some("1")));
        assert!(last.is_forgotten(now + MAX_DELAY + GRACE));
    }

    #[test]
    fn one_overwritten_report_holds_deletions_for_a_moment_and_says_nothing() {
        let (now, rivalry) = (Timestamp::UNIX_EPOCH, Rivalry::answer(None, None, Timestamp::UNIX_EPOCH));
        assert_eq!((rivalry.is_contested(), rivalry.next_answer(now), rivalry.lasts(now)), (false, None, Some(GRACE)));
        assert_eq!(rivalry.signature("a".into(), false), None);
    }
}
