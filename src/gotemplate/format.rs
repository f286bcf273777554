//! Go's `fmt`: `%v`, `Sprint` and `Sprintf`, down to what they write for a verb that does not fit.

use std::io::Write as _;

use super::budget::Budget;
use super::fault::Result;
use super::number;
use super::quote::{Alphabet, is_printable, quote};
use super::text::{Str, hex, push_rune, runes};
use super::time::{self, MONTHS, WEEKDAYS, duration};
use super::value::{IntType, Role, Value};

/// Go takes no larger width or precision.
const MAX_WIDTH: usize = 1_000_000;
/// No float64 has more digits, and Rust refuses a precision far above it.
const MAX_FLOAT_DIGITS: usize = 1100;

#[derive(Clone, Copy, Default, PartialEq)]
struct Spec {
    verb: char,
    width: usize,
    precision: Option<usize>,
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`.
    names_fields: bool,
    /// `%#v`.
    is_go_syntax: bool,
}

const PLAIN: Spec = Spec {
    verb: 'v',
    width: 0,
    precision: None,
    plus: false,
    minus: false,
    sharp: false,
    space: false,
    zero: false,
    names_fields: false,
    is_go_syntax: false,
};

/// `%v`.
pub(super) fn display(out: &mut Vec<u8>, value: &Value, budget: &mut Budget) -> Result<()> {
    Printer { out, budget }.value(value, PLAIN, 0)
}

/// Sprig's `toString`: `%v`, but that bytes are text.
pub(super) fn to_text(value: &Value, budget: &mut Budget) -> Result<Str> {
    match value {
        Value::Str(text) => Ok(text.clone()),
        Value::Bytes(bytes) => Ok(bytes.clone().into()),
        _ => {
            let mut out = Vec::new();
            display(&mut out, value, budget)?;
            budget.allocate(out.len()).map(|()| Str::new(out))
        }
    }
}

/// With a space between two values of which neither is a string.
pub(super) fn sprint(values: &[Value], budget: &mut Budget) -> Result<Vec<u8>> {
    let (mut out, mut follows_text) = (Vec::new(), true);
    for value in values {
        let is_text = matches!(value, Value::Str(_));
        if !is_text && !follows_text {
            out.push(b' ');
        }
        display(&mut out, value, budget)?;
        follows_text = is_text;
    }
    Ok(out)
}

pub(super) fn sprintf(format: &[u8], values: &[Value], budget: &mut Budget) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(format.len() + 32);
    let mut printer = Printer { out: &mut out, budget };
    let mut reader = Directives { rest: format, values, next: 0, is_reordered: false, has_bad_index: false };
    while let Some(at) = memchr::memchr(b'%', reader.rest) {
        printer.budget.work(1)?;
        printer.put(&reader.rest[..at]);
        reader.rest = &reader.rest[at + 1..];
        let Some(spec) = reader.spec(printer.out) else {
            printer.put("%!(NOVERB)");
            break;
        };
        match values.get(reader.next) {
            _ if spec.verb == '%' => printer.put("%"),
            _ if reader.has_bad_index => printer.put(format!("%!{}(BADINDEX)", spec.verb)),
            None => printer.put(format!("%!{}(MISSING)", spec.verb)),
            Some(value) => {
                printer.value(value, spec, 0)?;
                reader.next += 1;
            }
        }
    }
    printer.put(reader.rest);
    if !reader.is_reordered && reader.next < values.len() {
        for (index, value) in values[reader.next..].iter().enumerate() {
            printer.put(if index == 0 { "%!(EXTRA " } else { ", " });
            printer.with_type(value, PLAIN, 0)?;
        }
        printer.put(")");
    }
    Ok(out)
}

/// Reads what stands between a `%` and the end of its verb.
struct Directives<'f> {
    rest: &'f [u8],
    values: &'f [Value],
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
}

impl Directives<'_> {
    fn eat(&mut self, sign: u8) -> bool {
        self.rest.strip_prefix(&[sign]).map(|rest| self.rest = rest).is_some()
    }

    fn spec(&mut self, out: &mut Vec<u8>) -> Option<Spec> {
        let mut spec = Spec::default();
        self.has_bad_index = false;
        loop {
            match self.rest.first()? {
                b'+' => spec.plus = true,
                b'-' => spec.minus = true,
                b'#' => spec.sharp = true,
                b' ' => spec.space = true,
                b'0' => spec.zero = true,
                _ => break,
            }
            self.rest = &self.rest[1..];
        }
        self.index();
        if !self.eat(b'*') {
            spec.width = self.digits()?;
        } else if let Some(width) = self.starred() {
            (spec.width, spec.minus) = (width.unsigned_abs() as usize, spec.minus || width < 0);
        } else {
            out.extend_from_slice(b"%!(BADWIDTH)");
        }
        if self.rest.len() > 1 && self.eat(b'.') {
            self.index();
            spec.precision = match self.eat(b'*') {
                true => self.starred().and_then(|precision| precision.try_into().ok()),
                false => Some(self.digits()?),
            };
            if spec.precision.is_none() {
                out.extend_from_slice(b"%!(BADPREC)");
            }
        }
        self.index();
        let (bytes, verb) = runes(self.rest).next()?;
        self.rest = &self.rest[bytes.len()..];
        if verb == Some('v') {
            spec = Spec { names_fields: spec.plus, is_go_syntax: spec.sharp, plus: false, sharp: false, ..spec };
        }
        Some(Spec { verb: verb.unwrap_or(char::REPLACEMENT_CHARACTER), zero: spec.zero && !spec.minus, ..spec })
    }

    /// Nothing, and the end of the format, if the number is too large.
    fn digits(&mut self) -> Option<usize> {
        let mut number = 0;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            if number > MAX_WIDTH {
                self.rest = &[];
                return None;
            }
            (number, self.rest) = (number * 10 + usize::from(digit - b'0'), rest);
        }
        Some(number)
    }

    fn starred(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        let Value::Int(number, _) = value else { return None };
        (number.unsigned_abs() <= MAX_WIDTH as u64).then_some(*number)
    }

    /// `[2]`.
    fn index(&mut self) {
        if self.eat(b'[') {
            self.is_reordered = true;
            match (self.digits(), self.eat(b']')) {
                (Some(number), true) if (1..=self.values.len()).contains(&number) => self.next = number - 1,
                _ => self.has_bad_index = true,
            }
        }
    }
}

/// What a type's `String` method gives.
fn own_text(value: &Value) -> Option<String> {
    let name = |names: &[&str], index: i64| Some(names.get(usize::try_from(index).ok()?)?.to_string());
    match value {
        Value::Int(number, IntType::Duration) => Some(duration::format(*number)),
        Value::Int(number, IntType::Month) => name(&MONTHS, number - 1),
        Value::Int(number, IntType::Weekday) => name(&WEEKDAYS, *number),
        Value::Time(moment) => Some(time::format(moment, "2006-01-02 15:04:05.999999999 -0700 MST")),
        Value::Version(version) => Some(version.to_string()),
        _ => None,
    }
}

struct Printer<'p> {
    out: &'p mut Vec<u8>,
    budget: &'p mut Budget,
}

impl Printer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    fn pad(&mut self, text: &[u8], spec: Spec) {
        let missing = if spec.width == 0 { 0 } else { spec.width - runes(text).take(spec.width).count() };
        let (before, after) = if spec.minus { (0, missing) } else { (missing, 0) };
        self.out.resize(self.out.len() + before, if spec.zero { b'0' } else { b' ' });
        self.put(text);
        self.out.resize(self.out.len() + after, b' ');
    }

    fn value(&mut self, value: &Value, spec: Spec, depth: usize) -> Result<()> {
        let (is_go_syntax, start) = (spec.is_go_syntax, self.out.len());
        let takes_text = matches!(spec.verb, 'v' | 's' | 'q' | 'x' | 'X');
        match (value, spec.verb) {
            (Value::Float(_), _) => self.budget.work(4 + 4 * spec.precision.unwrap_or(0).min(MAX_FLOAT_DIGITS))?,
            (Value::Str(_) | Value::Bytes(_), verb)
                if spec.width > 0 || spec.precision.is_some() || is_go_syntax || !matches!(verb, 'v' | 's') =>
            {
                self.budget.escape(value.as_bytes())?;
            }
            _ => {}
        }
        match (value, own_text(value).filter(|_| takes_text)) {
            _ if spec.verb == 'T' && !value.is_nil() => {
                self.text(value.type_name().as_bytes(), Spec { verb: 's', ..spec })
            }
            (_, Some(text)) => self.text(text.as_bytes(), spec),
            (Value::Missing | Value::Nil, _) if depth > 0 => {
                self.put(if is_go_syntax { "interface {}(nil)" } else { "<nil>" });
            }
            (Value::Missing | Value::Nil, _) if matches!(spec.verb, 'v' | 'T') => self.pad(b"<nil>", spec),
            (Value::Bool(truth), _) if matches!(spec.verb, 'v' | 't') => self.pad(truth.to_string().as_bytes(), spec),
            (Value::Int(number, _), _) if "vdbcoOqxXU".contains(spec.verb) => self.integer(*number, spec),
            (Value::Float(number), _) if "vbeEfFgGxX".contains(spec.verb) => self.float(*number, spec),
            (Value::Str(text), _) if takes_text => self.text(text, spec),
            (Value::Bytes(bytes), _) if takes_text && spec.verb != 'v' => self.text(bytes, spec),
            // Some charts print their whole context, and so every byte of their files.
            (Value::Bytes(bytes), _) if spec == PLAIN => self.decimal_bytes(bytes)?,
            (Value::Bytes(_) | Value::List(_) | Value::Map(_) | Value::Record(_), _) => {
                let depth = self.budget.descend(depth)?;
                return self.container(value, spec, depth);
            }
            _ => {
                self.put(format!("%!{}(", spec.verb));
                self.with_type(value, Spec { verb: 'v', ..spec }, depth)?;
                self.put(")");
            }
        }
        self.budget.scan(self.out.len() - start)?;
        self.budget.allow_text(self.out.len())
    }

    fn decimal_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.budget.allow_text(self.out.len() + 2 * bytes.len())?;
        self.budget.scan(4 * bytes.len())?;
        self.put("[");
        for (index, byte) in bytes.iter().enumerate() {
            self.out.extend((index > 0).then_some(b' '));
            let digits = [byte / 100, byte / 10 % 10, byte % 10].map(|digit| b'0' + digit);
            self.put(&digits[usize::from(*byte < 100) + usize::from(*byte < 10)..]);
        }
        self.put("]");
        Ok(())
    }

    fn with_type(&mut self, value: &Value, spec: Spec, depth: usize) -> Result<()> {
        if !value.is_nil() {
            self.put(value.type_name());
            self.put("=");
        }
        self.value(value, if value.is_nil() { PLAIN } else { spec }, depth)
    }

    fn container(&mut self, value: &Value, spec: Spec, depth: usize) -> Result<()> {
        let is_go_syntax = spec.is_go_syntax;
        let (open, separator, close) = match value {
            _ if is_go_syntax => ("{", ", ", "}"),
            Value::Map(_) => ("map[", " ", "]"),
            Value::Record(record) if record.type_name.starts_with('*') => ("&{", " ", "}"),
            Value::Record(_) => ("{", " ", "}"),
            _ => ("[", " ", "]"),
        };
        self.put(if is_go_syntax { value.type_name() } else { "" });
        self.put(open);
        let mut is_first = true;
        let mut member = |key: Option<(&[u8], Spec)>, value: &Value| {
            self.put(if std::mem::take(&mut is_first) { "" } else { separator });
            if let Some((key, spec)) = key {
                self.budget.scan(key.len())?;
                self.value(&Value::text(key), spec, depth)?;
                self.put(":");
            }
            self.value(value, spec, depth)
        };
        match value {
            Value::Bytes(bytes) => {
                bytes.iter().try_for_each(|it| member(None, &Value::Int((*it).into(), IntType::Uint8)))
            }
            Value::List(list) => list.iter().try_for_each(|item| member(None, item)),
            Value::Map(map) => map.peek().iter().try_for_each(|(key, value)| member(Some((key, spec)), value)),
            Value::Record(record) => record.fields.iter().filter(|it| it.role != Role::Method).try_for_each(|field| {
                member((spec.names_fields || is_go_syntax).then_some((field.name.as_bytes(), PLAIN)), &field.value)
            }),
            _ => Ok(()),
        }?;
        self.put(close);
        Ok(())
    }

    fn text(&mut self, whole: &[u8], spec: Spec) {
        if matches!(spec.verb, 'x' | 'X') {
            let bytes = &whole[..whole.len().min(spec.precision.unwrap_or(usize::MAX))];
            let mut digits = String::new();
            for group in bytes.chunks(if spec.space { 1 } else { bytes.len().max(1) }) {
                digits.extend([
                    if digits.is_empty() { "" } else { " " },
                    if spec.sharp { "0x" } else { "" },
                    &hex(group),
                ]);
            }
            return self.pad(if spec.verb == 'X' { digits.to_uppercase() } else { digits }.as_bytes(), spec);
        }
        let text = spec.precision.map_or(whole, |most| &whole[..runes(whole).take(most).map(|it| it.0.len()).sum()]);
        let needs_escape = |rune: char| rune == '`' || rune == '\u{FEFF}' || (rune.is_ascii_control() && rune != '\t');
        match spec.verb {
            'q' if spec.sharp && runes(text).all(|(_, rune)| rune.is_some_and(|rune| !needs_escape(rune))) => {
                self.pad(&[b"`", text, b"`"].concat(), spec);
            }
            'q' => self.quoted(text, b'"', spec),
            'v' if spec.is_go_syntax => self.quoted(text, b'"', spec),
            _ => self.pad(text, spec),
        }
    }

    fn quoted(&mut self, text: &[u8], mark: u8, spec: Spec) {
        let mut quoted = Vec::with_capacity(text.len() + 2);
        quote(&mut quoted, text, mark, if spec.plus { Alphabet::Ascii } else { Alphabet::Unicode });
        self.pad(&quoted, spec);
    }

    fn integer(&mut self, number: i64, spec: Spec) {
        let size = number.unsigned_abs();
        let rune = u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let mut character = Vec::new();
        let (prefix, digits) = match spec.verb {
            'v' | 'd' if spec.width == 0 && spec.precision.is_none() && !spec.plus && !spec.space => {
                return drop(write!(self.out, "{number}"));
            }
            'c' | 'q' => {
                push_rune(&mut character, rune);
                return if spec.verb == 'c' {
                    self.pad(&character, spec)
                } else {
                    self.quoted(&character, b'\'', spec)
                };
            }
            'U' => {
                let shown = if spec.sharp && number == i64::from(u32::from(rune)) && is_printable(rune) {
                    format!(" '{rune}'")
                } else {
                    String::new()
                };
                let digits = spec.precision.unwrap_or(0).clamp(4, MAX_FLOAT_DIGITS);
                return self.pad(format!("U+{number:0digits$X}{shown}").as_bytes(), Spec { zero: false, ..spec });
            }
            'b' => ("0b", format!("{size:b}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let (sign, prefix) = (sign(number < 0, spec), if spec.sharp || spec.verb == 'O' { prefix } else { "" });
        let least = spec.precision.unwrap_or(if spec.zero { spec.width.saturating_sub(sign.len()) } else { 0 });
        let digits = if size == 0 && spec.precision == Some(0) { "" } else { &digits };
        let zeros = "0".repeat(least.saturating_sub(digits.len()));
        self.pad([sign, prefix, &zeros, digits].concat().as_bytes(), Spec { zero: false, ..spec });
    }

    fn float(&mut self, number: f64, spec: Spec) {
        let (size, precision) = (number.abs(), spec.precision.map(|digits| digits.min(MAX_FLOAT_DIGITS)));
        if !number.is_finite() {
            return self.pad(number::general(number, None).as_bytes(), Spec { zero: false, ..spec });
        }
        let digits = match spec.verb {
            'e' | 'E' => number::scientific(size, precision.or(Some(6))),
            'f' | 'F' => format!("{size:.*}", precision.unwrap_or(6)),
            'b' => number::binary(size),
            'x' | 'X' => number::hexadecimal(size, precision),
            _ => number::general(size, precision),
        };
        let digits = if spec.sharp && spec.verb != 'b' { with_point(&digits, spec) } else { digits };
        let digits = if spec.verb.is_uppercase() { digits.to_uppercase() } else { digits };
        let sign = sign(number.is_sign_negative(), spec);
        let zeros = "0".repeat(if spec.zero { spec.width.saturating_sub(sign.len() + digits.len()) } else { 0 });
        self.pad([sign, &zeros, &digits].concat().as_bytes(), spec);
    }
}

/// With `#`, a float always has its point, and `%g` keeps its trailing zeros.
fn with_point(text: &str, spec: Spec) -> String {
    let (number, exponent) = text.split_at(text.find('p').or_else(|| text.find('e')).unwrap_or(text.len()));
    let wanted = if matches!(spec.verb, 'v' | 'g' | 'G' | 'x') { spec.precision.unwrap_or(6) } else { 0 };
    let significant = number.trim_start_matches(['0', '.']).replace('.', "").len().max(1);
    let point = if number.contains('.') { "" } else { "." };
    [number, point, &"0".repeat(wanted.saturating_sub(significant)), exponent].concat()
}

fn sign(is_negative: bool, spec: Spec) -> &'static str {
    match spec {
        _ if is_negative => "-",
        Spec { plus: true, .. } => "+",
        Spec { space: true, .. } => " ",
        _ => "",
    }
}
