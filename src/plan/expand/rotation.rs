//! When a generated value is made anew. The Secret stores what each value was made for, so that both change in one write.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::object::digest::{Digest, hex};
use crate::object::stamp::ROTATED_ANNOTATION;
use crate::object::{Object, moment};

/// What the value of one key was made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rotated {
    /// Of the text of `rotate`.
    hash: String,
    /// That text, if it is a moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moment: Option<Timestamp>,
    /// When it was made, under a rule that asks the clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    at: Option<Timestamp>,
}

/// What is to become of one key's value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Decision {
    Keep,
    /// It stays, and counts from now on as made for this text.
    Adopt,
    Rotate,
    /// It is due, and the clock has been set back to before this moment, at which it last rotated.
    AwaitClock(Timestamp),
    /// It is due, and what reads it has not been ready since it last rotated.
    AwaitReaders,
}

impl Rotated {
    pub fn new(text: &str, at: Option<Timestamp>) -> Rotated {
        let at = at.and_then(|at| Timestamp::from_second(at.as_second()).ok());
        Rotated { hash: hex(Digest::of(&[text])), moment: moment::parse(text), at }
    }

    /// By key. An annotation that cannot be read counts as absent, which rotates nothing.
    pub fn all_of(secret: &Object) -> BTreeMap<String, Rotated> {
        secret.meta().annotation(ROTATED_ANNOTATION).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
    }

    /// Whether it lies so far ahead that it must be a mistake, and keeps the value from being made for other text.
    pub fn holds_up(&self, wanted: &Rotated, now: Timestamp) -> bool {
        let ahead = wanted.moment.and(self.moment).into_iter().chain(self.at).max();
        let is_blocked = matches!(decide(Some(self), Some(wanted), true), Decision::Keep | Decision::AwaitClock(_));
        is_blocked && self.hash != wanted.hash && ahead.is_some_and(|it| it.duration_since(now).as_hours() >= 24)
    }

    /// Tells this rotation of this key from the ones before it.
    pub fn id(&self, key: &str) -> String {
        hex(Digest::of(&[key, &self.hash, &self.at.map(|at| at.to_string()).unwrap_or_default()]))
    }
}

/// `is_followed` is whether the value before the present one can be let go.
pub fn decide(last: Option<&Rotated>, wanted: Option<&Rotated>, is_followed: bool) -> Decision {
    let Some(wanted) = wanted else { return Decision::Keep };
    let Some(last) = last else { return Decision::Adopt };
    let is_due = match last.moment.zip(wanted.moment) {
        Some((last, wanted)) => wanted > last,
        None => wanted.hash != last.hash,
    };
    match last.at.zip(wanted.at) {
        _ if !is_due => Decision::Keep,
        Some((last, now)) if now < last => Decision::AwaitClock(last),
        _ if is_followed => Decision::Rotate,
        _ => Decision::AwaitReaders,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_rotates_only_for_other_text_or_a_later_moment_and_only_once_the_last_rotation_was_followed() {
        let second = |second| Timestamp::from_second(second).unwrap();
        let (may, june) = ("2027-05-01T03:00:00Z", "2027-06-01T03:00:00Z");
        for (last, wanted, now, is_followed, decision) in [
            (None, None, 9, true, Decision::Keep),
            (None, Some("a"), 9, true, Decision::Adopt),
            (Some("a"), None, 9, true, Decision::Keep),
            (Some("a"), Some("a"), 9, true, Decision::Keep),
            (Some("a"), Some("b"), 9, true, Decision::Rotate),
            (Some("a"), Some("b"), 9, false, Decision::AwaitReaders),
            (Some("a"), Some("b"), 1, true, Decision::AwaitClock(second(5))),
            (Some(may), Some(june), 9, true, Decision::Rotate),
            (Some(june), Some(may), 9, true, Decision::Keep),
            (Some(june), Some("2027-06-01T05:00:00+02:00"), 9, true, Decision::Keep),
            (Some(june), Some("now, please"), 9, true, Decision::Rotate),
        ] {
            let stored = last.map(|text| Rotated::new(text, Some(second(5))));
            let rendered = wanted.map(|text| Rotated::new(text, Some(second(now))));
            assert_eq!(decide(stored.as_ref(), rendered.as_ref(), is_followed), decision, "{last:?} to {wanted:?}");
        }
    }

    #[test]
    fn a_moment_far_ahead_is_told_of_once_it_keeps_another_from_counting() {
        let (now, typo) = ("2027-01-01T00:00:00Z", Rotated::new("2062-01-01T00:00:00Z", None));
        let holds_up = |text| typo.holds_up(&Rotated::new(text, None), now.parse().unwrap());
        assert_eq!(
            [now, "2062-01-01T00:00:00Z", "2063-01-01T00:00:00Z", "x"].map(holds_up),
            [true, false, false, false]
        );
    }

    #[test]
    fn the_annotation_is_stored_as_it_is_frozen() {
        let frozen = include_str!("../../../tests/offline/frozen/rotated.json").trim_end();
        let made = |text, at: Option<&str>| Rotated::new(text, at.map(|at| at.parse().unwrap()));
        let all = BTreeMap::from([
            ("password".to_owned(), made("2027-05-01T03:00:00Z", Some("2027-05-01T03:00:01.5Z"))),
            ("token".to_owned(), made("second", None)),
        ]);
        assert_eq!(serde_json::to_string(&all).unwrap(), frozen);
        assert_eq!(serde_json::from_str::<BTreeMap<_, _>>(frozen).unwrap(), all);
    }
}
