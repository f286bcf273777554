//! Numbers as Go's `strconv` reads and writes them.

/// `ParseInt` with base 0: a sign, a prefix for the base or a leading zero for octal, and `_` between digits.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', _, ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', _, ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        [b'0'..=b'9', ..] => (10, unsigned),
        _ => return None,
    };
    let (mut number, mut needs_digit) = (0u64, false);
    for digit in digits.chars() {
        if digit != '_' {
            number = number.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into())?;
        } else if needs_digit {
            return None;
        }
        needs_digit = digit == '_';
    }
    (!needs_digit).then(|| if text.starts_with('-') { -i128::from(number) } else { number.into() })
}

pub(super) fn parse_int64(text: &str) -> Option<i64> {
    parse_integer(text)?.try_into().ok()
}

/// `ParseFloat`, to which a number that is too large is an error.
pub(super) fn parse_float(text: &str) -> Option<f64> {
    if let Some((mantissa, exponent)) = text.split_once(['p', 'P']) {
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = parse_integer(&format!("{whole}{fraction}")).filter(|_| whole.contains(['x', 'X']))?;
        let shift = exponent.parse::<f64>().ok()? - 4.0 * fraction.len() as f64;
        return Some(digits as f64 * shift.exp2()).filter(|number| number.is_finite());
    }
    text.parse().ok().filter(|number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit()))
}

/// `%e`, with two digits or more in the exponent. With no precision, as few digits as read back the same.
pub(super) fn scientific(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = split_exponent(number, precision);
    format!("{mantissa}e{exponent:+03}")
}

fn split_exponent(number: f64, precision: Option<usize>) -> (String, i32) {
    let mut text = precision.map_or_else(|| format!("{number:e}"), |digits| format!("{number:.digits$e}"));
    let at = text.find('e').unwrap_or(text.len());
    let exponent = text.get(at + 1..).and_then(|digits| digits.parse().ok()).unwrap_or(0);
    text.truncate(at);
    (text, exponent)
}

/// `%g`, which is also how a template prints a float64.
pub(super) fn general(number: f64, precision: Option<usize>) -> String {
    if !number.is_finite() {
        return (if number.is_nan() {
            "NaN"
        } else if number > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        })
        .into();
    }
    let Some(digits) = precision.map(|digits| digits.max(1)) else {
        let is_plain = number == 0.0 || (1e-4..1e6).contains(&number.abs());
        return if is_plain { number.to_string() } else { scientific(number, None) };
    };
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let (mantissa, exponent) = split_exponent(number, Some(digits - 1));
    if exponent < -4 || exponent >= digits as i32 {
        return format!("{}e{exponent:+03}", trimmed(&mantissa));
    }
    trimmed(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize))
}

/// A finite number as `encoding/json` writes it.
pub(super) fn as_json(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return number.to_string();
    }
    let (mantissa, exponent) = split_exponent(number, None);
    format!("{mantissa}e{exponent:+}")
}

/// A finite number's 53 bits without its sign, and the power of two by which they are multiplied.
fn decompose(number: f64) -> (u64, i32) {
    let (fraction, exponent) = (number.to_bits() & ((1 << 52) - 1), (number.to_bits() >> 52 & 0x7FF) as i32);
    if exponent == 0 { (fraction, -1074) } else { (fraction | 1 << 52, exponent - 1075) }
}

/// `%b`.
pub(super) fn binary(number: f64) -> String {
    let (mantissa, exponent) = decompose(number);
    format!("{mantissa}p{exponent:+}")
}

/// `%x`.
pub(super) fn hexadecimal(number: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = if number == 0.0 { (0, -52) } else { decompose(number) };
    if let Some(digits @ ..13) = precision {
        let unit = (1u64 << (52 - 4 * digits)) as f64;
        mantissa = ((mantissa as f64 / unit).round_ties_even() * unit) as u64;
    }
    if mantissa >> 53 > 0 {
        (mantissa, exponent) = (mantissa >> 1, exponent + 1);
    }
    let all = format!("{mantissa:014x}");
    let fraction = format!("{:0<1$}", all[1..].trim_end_matches('0'), precision.unwrap_or(0));
    format!("0x{}{}{fraction}p{:+03}", &all[..1], if fraction.is_empty() { "" } else { "." }, exponent + 52)
}
