//! Moments and durations as rules write them.

use std::sync::LazyLock;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use regex::Regex;

static DURATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d|w)").expect("the pattern is valid"));

/// Reads RFC 3339, with any offset.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

/// Reads `90s`, `1h30m` or `3d`. A day is 24 hours.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    let (mut total, mut read) = (Duration::ZERO, 0);
    for part in DURATION.captures_iter(text) {
        let (whole, [number, unit]) = part.extract();
        let milliseconds = match unit {
            "ms" => 1.0,
            "s" => 1e3,
            "m" => 60e3,
            "h" => 3600e3,
            "d" => 24.0 * 3600e3,
            _ => 7.0 * 24.0 * 3600e3,
        };
        let length = Duration::from_millis((number.parse::<f64>().ok()? * milliseconds).round() as u64);
        (total, read) = (total.checked_add(length)?, read + whole.len());
    }
    (read > 0 && read == text.len()).then_some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_numbers_with_units_and_nothing_else() {
        for (text, seconds) in
            [("90s", 90.0), ("1h30m", 5400.0), ("1.5d", 129_600.0), ("1w", 604_800.0), ("5ms", 0.005)]
        {
            assert_eq!(parse_duration(text), Some(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "3", "d", "-1h", "1h ", "1 h", "3days", "1.h", "1y", "1H", "P3D"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
