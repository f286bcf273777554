//! Lets croner search in the jiff that k8s-openapi uses. Its own adapter is for another major version.

use std::cmp::Ordering;

use croner::{CivilDateTime, CronDateTime, CronError, Resolution, Weekday};
use k8s_openapi::jiff::civil::DateTime;
use k8s_openapi::jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

#[derive(Clone)]
pub(super) struct InZone<'a> {
    pub moment: Timestamp,
    pub zone: &'a TimeZone,
}

impl CronDateTime for InZone<'_> {
    fn to_civil(&self) -> CivilDateTime {
        let wall = self.zone.to_datetime(self.moment);
        let [month, day, hour, minute, second] =
            [wall.month(), wall.day(), wall.hour(), wall.minute(), wall.second()].map(|part| part as u32);
        CivilDateTime::new(
            croner::CivilDate::from_parts_unchecked(wall.year().into(), month, day),
            croner::CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.zone.to_datetime(self.moment).weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, wall: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [wall.month(), wall.day(), wall.hour(), wall.minute(), wall.second()].map(|part| part as i8);
        let wall = DateTime::new(wall.year() as i16, month, day, hour, minute, second, 0)
            .map_err(|_| CronError::InvalidDate)?;
        let at = |offset: Offset| match offset.to_timestamp(wall) {
            Ok(moment) => Ok(InZone { moment, zone: self.zone }),
            Err(_) => Err(CronError::InvalidDate),
        };
        Ok(match self.zone.to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } => Resolution::Single(at(offset)?),
            AmbiguousOffset::Fold { before, after } => Resolution::Ambiguous(at(before)?, at(after)?),
            AmbiguousOffset::Gap { .. } => Resolution::Gap,
        })
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        Some(InZone { moment: self.moment.checked_add(SignedDuration::from_secs(seconds)).ok()?, zone: self.zone })
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.moment.cmp(&other.moment)
    }
}
