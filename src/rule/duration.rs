//! Durations as Kubernetes users write them.

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

const MAX: Duration = Duration::from_secs(366 * 24 * 3600);

/// Reads `90s`, `10m` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    duration
        .or_else(|| crate::object::moment::parse_duration(text))
        .filter(|duration| !duration.is_zero() && *duration <= MAX)
        .ok_or_else(|| format!("`{text}` is not a duration of up to a year, such as 90s, 10m or 1h30m"))
}
