//! `quantity` and `to_quantity`. Amounts are counted in whole billionths, as Kubernetes counts them, so they are exact.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::data::{invalid, is_none};
use super::weigh::charge;

const ONE: u128 = 1_000_000_000;
/// A power of 1024 each, from the first.
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// A power of 1000 each, from a billionth.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const NOT_ONE: &str = "the value is not a quantity, such as 512Mi or 250m";
const TOO_LARGE: &str = "the amount is too large";

struct Amount {
    is_negative: bool,
    billionths: u128,
}

pub(super) fn to_number(state: &State, value: &Value) -> Result<Value, Error> {
    Ok(read(state, "quantity", value)?.map_or(Value::UNDEFINED, |amount| amount.number()))
}

pub(super) fn to_text(state: &State, value: &Value) -> Result<Value, Error> {
    Ok(read(state, "to_quantity", value)?.map_or(Value::UNDEFINED, |amount| amount.text().into()))
}

fn read(state: &State, filter: &str, value: &Value) -> Result<Option<Amount>, Error> {
    charge(state, 2 + value.as_str().map_or(0, str::len) as u64 / 8)?;
    let amount = match value.kind() {
        _ if is_none(value) => return Ok(None),
        ValueKind::Number if !value.is_integer() => Amount::of_float(f64::try_from(value.clone())?),
        ValueKind::Number | ValueKind::String => Amount::parse(&value.to_string()),
        _ => Err(NOT_ONE),
    };
    amount.map(Some).map_err(|cause| invalid(format!("{filter}: {cause}")))
}

impl Amount {
    /// As apimachinery reads it: what is finer than a billionth rounds away from zero, and a binary amount is capped.
    fn parse(text: &str) -> Result<Amount, &'static str> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(NOT_ONE);
        }
        let position = |suffixes: &[&str]| suffixes.iter().position(|it| *it == suffix);
        let (bits, exponent) = match (position(&BINARY), position(&DECIMAL)) {
            (Some(power), _) => (10 * (power + 1), 9),
            (_, Some(power)) => (0, 3 * power as i64),
            _ => {
                let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i32>().ok());
                (0, 9 + i64::from(exponent.ok_or(NOT_ONE)?))
            }
        };
        let digits = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
        let billionths = scale(digits, 1 << bits, exponent - fraction.len() as i64);
        let cap = i64::MAX as u128 * ONE;
        let billionths =
            if bits > 0 { billionths.map_or(cap, |it| it.min(cap)) } else { billionths.ok_or(TOO_LARGE)? };
        Ok(Amount { is_negative: text.starts_with('-'), billionths })
    }

    /// To the nearest billionth, of the 15 digits that a float is good for: `0.1 * 3` is 300m.
    fn of_float(float: f64) -> Result<Amount, &'static str> {
        let whole_digits = format!("{:.0}", float.abs().trunc()).len();
        Amount::parse(&format!("{float:.*}", 15usize.saturating_sub(whole_digits).min(9)))
    }

    fn sign(&self) -> &'static str {
        if self.is_negative && self.billionths > 0 { "-" } else { "" }
    }

    fn number(&self) -> Value {
        let (whole, fraction) = (self.billionths / ONE, self.billionths % ONE);
        if fraction > 0 {
            // Parsing gives the nearest float, which dividing may not.
            return format!("{}{whole}.{fraction:09}", self.sign()).parse::<f64>().unwrap_or_default().into();
        }
        let whole = if self.is_negative { -(whole as i128) } else { whole as i128 };
        i64::try_from(whole).map_or(whole.into(), Value::from)
    }

    /// With the largest unit that leaves a whole number, which is a form that the API server keeps.
    fn text(&self) -> String {
        if self.billionths == 0 {
            return "0".into();
        }
        let decimal = (0..).zip(DECIMAL).map(|(power, suffix)| (1000u128.pow(power), suffix));
        let binary = (1..).zip(BINARY).map(|(power, suffix)| (1024u128.pow(power) * ONE, suffix));
        let is_capped = self.billionths > i64::MAX as u128 * ONE;
        let units = decimal.chain(binary.filter(|_| !is_capped));
        let (unit, suffix) = units.filter(|(unit, _)| self.billionths.is_multiple_of(*unit)).max().unwrap_or((1, "n"));
        format!("{}{}{suffix}", self.sign(), self.billionths / unit)
    }
}

/// The number with these digits, times `factor`, times ten to the `exponent`, rounded up. None if that overflows.
fn scale(digits: impl DoubleEndedIterator<Item = u8>, factor: u128, exponent: i64) -> Option<u128> {
    let (mut total, mut carry, mut is_inexact) = (0u128, 0, false);
    // Long multiplication from the last digit, so that any number of digits is exact. The carry ends within 20 more.
    for (place, digit) in (exponent..).zip(digits.rev().chain([0; 20])) {
        carry += u128::from(digit) * factor;
        let digit = carry % 10;
        carry /= 10;
        if digit > 0 && place < 0 {
            is_inexact = true;
        } else if digit > 0 {
            total = total.checked_add(10u128.checked_pow(place.try_into().ok()?)?.checked_mul(digit)?)?;
        }
    }
    total.checked_add(is_inexact.into())
}
