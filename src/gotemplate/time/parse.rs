//! Reads a moment by a layout.

use k8s_openapi::jiff::civil::DateTime;
use k8s_openapi::jiff::tz::Offset;

use super::layout::{MONTHS, Part, Unit, WEEKDAYS, parts};
use super::moment::{Time, Zone};

/// The text that is left, and what has been read of it.
#[derive(Default)]
struct Reader<'t> {
    rest: &'t str,
    /// By [`Unit`].
    numbers: [Option<i16>; 9],
    nanoseconds: i32,
    is_afternoon: Option<bool>,
    offset: Option<i32>,
    zone: &'t str,
}

pub fn parse(layout: &str, text: &str) -> Option<Time> {
    let (mut reader, mut parts) = (Reader { rest: text, ..Reader::default() }, parts(layout).peekable());
    while let Some((part, mark)) = parts.next() {
        match part {
            Part::Literal if mark == " " => {
                while parts.next_if(|(_, next)| *next == " ").is_some() {}
                (reader.rest.is_empty() || reader.rest.starts_with(' ')).then_some(())?;
                reader.rest = reader.rest.trim_start_matches(' ');
            }
            Part::Literal => reader.rest = reader.rest.strip_prefix(mark)?,
            Part::Number(unit) => {
                reader.number(unit, mark)?;
                // Seconds may have a fraction that the layout does not show.
                if unit == Unit::Second && parts.peek().is_none_or(|(next, _)| *next != Part::Fraction) {
                    reader.fraction();
                }
            }
            Part::MonthName => reader.numbers[Unit::Month as usize] = Some(reader.name(&MONTHS, mark)? + 1),
            Part::WeekdayName => drop(reader.name(&WEEKDAYS, mark)?),
            Part::Meridiem => reader.is_afternoon = Some(reader.name(&["AM", "PM"], mark)? == 1),
            Part::ZoneName => reader.zone_name()?,
            Part::Offset => reader.offset(mark)?,
            Part::Fraction => (reader.fraction() == mark.len() || mark.ends_with('9')).then_some(())?,
        }
    }
    reader.rest.is_empty().then(|| reader.finish())?
}

impl Reader<'_> {
    fn digits(&mut self, least: usize, most: usize) -> Option<i16> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits.parse().ok().filter(|_| count >= least)
    }

    fn number(&mut self, unit: Unit, mark: &str) -> Option<()> {
        for _ in mark.matches('_') {
            self.rest = self.rest.strip_prefix(' ').unwrap_or(self.rest);
        }
        let least = if mark.starts_with('0') || unit == Unit::Year { mark.len() } else { 1 };
        let number = self.digits(least, mark.len().max(2))?;
        self.numbers[unit as usize] = Some(number);
        (unit != Unit::Hour12 || number <= 12).then_some(())
    }

    /// The length of the fraction that was read, with its point.
    fn fraction(&mut self) -> usize {
        let Some(after) = self.rest.strip_prefix(['.', ',']) else { return 0 };
        let count = after.bytes().take_while(u8::is_ascii_digit).count();
        if count == 0 {
            return 0;
        }
        self.nanoseconds = format!("{:0<9}", &after[..count.min(9)]).parse().unwrap_or(0);
        self.rest = &after[count..];
        count + 1
    }

    fn name(&mut self, names: &[&str], mark: &str) -> Option<i16> {
        names.iter().zip(0..).find_map(|(name, index)| {
            let name = if mark.len() == 3 { &name[..3] } else { name };
            self.rest = self.rest.split_at_checked(name.len()).filter(|it| it.0.eq_ignore_ascii_case(name))?.1;
            Some(index)
        })
    }

    fn zone_name(&mut self) -> Option<()> {
        let count = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
        (self.zone, self.rest) = self.rest.split_at(count);
        (count == 3 || (matches!(count, 4 | 5) && self.zone.ends_with('T'))).then_some(())
    }

    fn offset(&mut self, mark: &str) -> Option<()> {
        if let Some(rest) = self.rest.strip_prefix('Z').filter(|_| mark.starts_with('Z')) {
            self.rest = rest;
            return Some(());
        }
        let (sign, mut seconds) = (if self.rest.starts_with('-') { -1 } else { 1 }, 0);
        self.rest = self.rest.strip_prefix(['-', '+'])?;
        for unit in [3600, 60, 1].into_iter().take(mark.bytes().filter(u8::is_ascii_digit).count() / 2) {
            if unit != 3600 && mark.contains(':') {
                self.rest = self.rest.strip_prefix(':')?;
            }
            seconds += unit * i32::from(self.digits(2, 2)?);
        }
        self.offset = Some(sign * seconds);
        Some(())
    }

    fn finish(&self) -> Option<Time> {
        let number = |unit: Unit| self.numbers[unit as usize];
        let small = |unit, default| number(unit).unwrap_or(default) as i8;
        let short_year = number(Unit::ShortYear).map(|year| year + if year >= 69 { 1900 } else { 2000 });
        let hour = match (small(Unit::Hour, number(Unit::Hour12).unwrap_or(0)), self.is_afternoon) {
            (hour @ ..12, Some(true)) => hour + 12,
            (12, Some(false)) => 0,
            (hour, _) => hour,
        };
        let (year, month, day) = (number(Unit::Year).or(short_year), small(Unit::Month, 1), small(Unit::Day, 1));
        let (minute, second) = (small(Unit::Minute, 0), small(Unit::Second, 0));
        let mut civil = DateTime::new(year.unwrap_or(0), month, day, hour, minute, second, self.nanoseconds).ok()?;
        if let Some(day) = number(Unit::DayOfYear) {
            civil = civil.with().day_of_year(day).build().ok()?;
        }
        let offset = Offset::from_seconds(self.offset.unwrap_or(0)).ok()?;
        let is_utc = offset == Offset::UTC && matches!(self.zone, "" | "UTC");
        let zone = if is_utc { Zone::Utc } else { Zone::Fixed(offset, self.zone.into()) };
        Some(Time { at: offset.to_timestamp(civil).ok()?, zone })
    }
}
