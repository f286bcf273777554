//! Go's layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would be written.

use std::fmt::Write as _;

use super::moment::Time;

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Literal,
    /// Padded to the length of its mark, with spaces if that starts with `_`.
    Number(Unit),
    MonthName,
    WeekdayName,
    Meridiem,
    ZoneName,
    Offset,
    Fraction,
}

/// Of two marks that start alike, the longer comes first.
const MARKS: [(Part, &[&str]); 14] = [
    (Part::MonthName, &["January", "Jan"]),
    (Part::WeekdayName, &["Monday", "Mon"]),
    (Part::ZoneName, &["MST"]),
    (Part::Meridiem, &["PM", "pm"]),
    (Part::Number(Unit::Year), &["2006"]),
    (Part::Number(Unit::ShortYear), &["06"]),
    (Part::Number(Unit::Hour), &["15"]),
    (Part::Number(Unit::Month), &["01", "1"]),
    (Part::Number(Unit::DayOfYear), &["002", "__2"]),
    (Part::Number(Unit::Day), &["02", "_2", "2"]),
    (Part::Number(Unit::Hour12), &["03", "3"]),
    (Part::Number(Unit::Minute), &["04", "4"]),
    (Part::Number(Unit::Second), &["05", "5"]),
    (
        Part::Offset,
        &["-070000", "-07:00:00", "-0700", "-07:00", "-07", "Z070000", "Z07:00:00", "Z0700", "Z07:00", "Z07"],
    ),
];

/// Each part of a layout, with its text.
pub fn parts(mut layout: &str) -> impl Iterator<Item = (Part, &str)> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (part, length) = mark(layout).unwrap_or((Part::Literal, first.len_utf8()));
        let (text, rest) = layout.split_at(length);
        layout = rest;
        Some((part, text))
    })
}

fn mark(layout: &str) -> Option<(Part, usize)> {
    if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = layout.as_bytes() {
        let rest = layout[1..].trim_start_matches(char::from(*digit));
        return (!rest.starts_with(|c: char| c.is_ascii_digit()))
            .then_some((Part::Fraction, layout.len() - rest.len()));
    }
    let mut marks = MARKS.iter().flat_map(|(part, marks)| marks.iter().map(move |mark| (*part, *mark)));
    let (part, mark) = marks.find(|(_, mark)| layout.starts_with(mark))?;
    let starts_word = matches!(mark, "Jan" | "Mon") && layout[3..].starts_with(|c: char| c.is_ascii_lowercase());
    (!starts_word && !layout.starts_with("_2006")).then_some((part, mark.len()))
}

pub fn format(time: &Time, layout: &str) -> String {
    let (civil, (offset, zone), mut out) = (time.civil(), time.offset(), String::new());
    for (part, mark) in parts(layout) {
        let width = mark.len();
        let name = |name: &'static str| if width == 3 { &name[..3] } else { name };
        match part {
            Part::Literal => out += mark,
            Part::Number(unit) => {
                let number = match unit {
                    Unit::Year => civil.year(),
                    Unit::ShortYear => civil.year().rem_euclid(100),
                    Unit::Month => civil.month().into(),
                    Unit::Day => civil.day().into(),
                    Unit::DayOfYear => civil.day_of_year(),
                    Unit::Hour => civil.hour().into(),
                    Unit::Hour12 => ((civil.hour() + 11) % 12 + 1).into(),
                    Unit::Minute => civil.minute().into(),
                    Unit::Second => civil.second().into(),
                };
                let _ = if mark.starts_with('_') {
                    write!(out, "{number:width$}")
                } else {
                    write!(out, "{number:0width$}")
                };
            }
            Part::MonthName => out += name(MONTHS[civil.month() as usize - 1]),
            Part::WeekdayName => out += name(WEEKDAYS[civil.weekday().to_sunday_zero_offset() as usize]),
            Part::Meridiem if civil.hour() >= 12 => out += mark,
            Part::Meridiem => out += if mark == "PM" { "AM" } else { "am" },
            Part::ZoneName if zone.is_empty() => write_offset(&mut out, offset.seconds(), "-0700"),
            Part::ZoneName => out += &zone,
            Part::Offset => write_offset(&mut out, offset.seconds(), mark),
            Part::Fraction => {
                let all = format!("{}{:09}", &mark[..1], civil.subsec_nanosecond());
                let text = &all[..width.min(all.len())];
                out += if mark.ends_with('9') { text.trim_end_matches('0').trim_end_matches(['.', ',']) } else { text };
            }
        }
    }
    out
}

fn write_offset(out: &mut String, seconds: i32, mark: &str) {
    if seconds == 0 && mark.starts_with('Z') {
        return out.push('Z');
    }
    let size = seconds.abs();
    let numbers = [size / 3600, size / 60 % 60, size % 60].map(|number| format!("{number:02}"));
    let count = mark.bytes().filter(u8::is_ascii_digit).count() / 2;
    out.push(if seconds < 0 { '-' } else { '+' });
    *out += &numbers[..count].join(if mark.contains(':') { ":" } else { "" });
}
