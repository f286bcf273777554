//! What a scalar without quotes means in YAML 1.1.

use std::borrow::Cow;

use crate::gotemplate::{number, time};

#[derive(Clone, PartialEq)]
pub(crate) enum Scalar<'t> {
    Null,
    Bool(bool),
    /// Within int64 or uint64.
    Int(i128),
    Float(f64),
    Str(Cow<'t, str>),
}

/// Nothing if it is a string.
pub fn resolve(text: &str) -> Option<Scalar<'static>> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Scalar::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Scalar::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Scalar::Bool(false))
        }
        _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'-' | b'+' | b'.') => None,
        ".nan" | ".NaN" | ".NAN" => Some(Scalar::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Scalar::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(Scalar::Float(f64::NEG_INFINITY)),
        _ if text.contains('_') && !text.starts_with('.') => numeric(&text.replace('_', "")),
        _ => numeric(text),
    }
}

fn numeric(text: &str) -> Option<Scalar<'static>> {
    match number::parse_integer(text) {
        Some(whole) if whole >= i64::MIN.into() => Some(Scalar::Int(whole)),
        _ => text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float),
    }
}

/// Whether some reader would take this string for something else, if it had no quotes.
pub fn is_ambiguous(text: &str) -> bool {
    resolve(text).is_some() || is_timestamp(text) || is_sexagesimal(text)
}

fn is_timestamp(text: &str) -> bool {
    let layouts = ["2006-1-2T15:4:5Z07:00", "2006-1-2t15:4:5Z07:00", "2006-1-2 15:4:5", "2006-1-2"];
    let has_year = text.bytes().position(|byte| !byte.is_ascii_digit()) == Some(4) && text.as_bytes()[4] == b'-';
    has_year && layouts.iter().any(|layout| time::parse(layout, text).is_some())
}

/// `1:30`, or `-190:20:30.15`.
fn is_sexagesimal(text: &str) -> bool {
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let is_below_60 = |text: &str| matches!(text.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let parts = whole.split_once(':');
    parts.is_some_and(|(first, rest)| is_digits(first) && rest.split(':').all(is_below_60) && is_digits(fraction))
}
