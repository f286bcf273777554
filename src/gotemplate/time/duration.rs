//! Durations in nanoseconds, written as `1h2m3.5s`.

pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;

const UNITS: [(&str, i64); 8] =
    [("ns", 1), ("us", 1000), ("µs", 1000), ("μs", 1000), ("ms", 1_000_000), ("s", SECOND), ("m", MINUTE), ("h", HOUR)];

pub fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).filter(|rest| !rest.is_empty()).unwrap_or(text);
    let is_numeric = |sign: char| sign.is_ascii_digit() || sign == '.';
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0i64;
    loop {
        let (number, after) = rest.split_at(rest.find(|sign| !is_numeric(sign))?);
        let (name, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = UNITS.iter().find(|(known, _)| *known == name).filter(|_| !matches!(number, "" | "."))?.1;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let read = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<i64>().ok() };
        let part = i128::from(read(fraction)?) * i128::from(unit) / 10i128.pow(fraction.len() as u32);
        total = total.checked_add(read(whole)?.checked_mul(unit)?)?.checked_add(part as i64)?;
        if after.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = after;
    }
}

pub fn format(duration: i64) -> String {
    let (sign, size) = (if duration < 0 { "-" } else { "" }, duration.unsigned_abs());
    let decimal = |size: u64, places: usize| {
        let unit = 10u64.pow(places as u32);
        format!("{}.{:0places$}", size / unit, size % unit).trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (minutes, seconds) = (size / MINUTE as u64, decimal(size % MINUTE as u64, 9));
    match size {
        1..1000 => format!("{sign}{size}ns"),
        1000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

/// To the nearest multiple of `step`, with halves away from zero.
pub fn round(duration: i64, step: i64) -> i64 {
    if step <= 0 {
        return duration;
    }
    let rest = duration % step;
    let is_nearer_zero = rest.unsigned_abs() * 2 < step.unsigned_abs();
    (duration - rest).saturating_add(if is_nearer_zero { 0 } else { step * duration.signum() })
}
