//! Writes a value byte for byte as go-yaml does.

use std::borrow::Cow;
use std::io::Write as _;

use super::order;
use super::resolve::is_ambiguous;
use super::scan::{ESCAPES, is_forbidden};
use crate::gotemplate::budget::Budget;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::json::stand_in;
use crate::gotemplate::number;
use crate::gotemplate::text::{Str, push_rune, runes};
use crate::gotemplate::value::Value;

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;
/// A longer key is written after a `?`.
const MAX_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `toYaml`: v2, by way of JSON.
    V2,
    /// `toYamlPretty`: v3, which indents lists and folds no lines.
    V3,
}

/// With its last line's end.
pub fn write(value: &Value, dialect: Dialect, budget: &mut Budget) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), column: 0, is_in_margin: true, dialect, budget };
    writer.node(value, None, 0)?;
    if writer.column > 0 || !writer.is_in_margin {
        writer.out.push(b'\n');
    }
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

struct Writer<'b> {
    out: Vec<u8>,
    column: usize,
    /// Whether the line holds only spaces and the signs of lists, so that a nested entry may start on it.
    is_in_margin: bool,
    dialect: Dialect,
    budget: &'b mut Budget,
}

fn is_break(rune: char) -> bool {
    matches!(rune, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Emoji are not, to go-yaml.
fn is_printable(rune: char) -> bool {
    matches!(rune, '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}') && rune != '\u{FEFF}'
}

/// JSON replaces each stray byte on its own.
fn valid(text: &[u8]) -> Cow<'_, str> {
    let replaced = || runes(text).map(|(_, rune)| rune.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    std::str::from_utf8(text).map_or_else(|_| replaced(), Cow::Borrowed)
}

impl Writer<'_> {
    /// `parent` is the indent of the list or map that holds the value.
    fn node(&mut self, value: &Value, parent: Option<usize>, depth: usize) -> Result<()> {
        self.budget.work(2)?;
        let indent = parent.map_or(0, |parent| parent + 2);
        match stand_in(value).as_ref().unwrap_or(value) {
            Value::Bool(truth) => self.word(if *truth { "true" } else { "false" }),
            Value::Int(whole, _) => self.word(&whole.to_string()),
            Value::Float(float) => self.word(&self.float(*float)?),
            Value::Str(text) => self.string(&valid(text), Some(indent.max(2)))?,
            Value::List(list) if list.is_empty() => self.word("[]"),
            Value::List(list) => {
                let depth = self.budget.descend(depth)?;
                let is_level_with_key = !self.is_in_margin && self.dialect == Dialect::V2;
                let indent = if is_level_with_key { indent - 2 } else { indent };
                for item in list.iter() {
                    self.sign(indent, b'-');
                    self.node(item, Some(indent), depth)?;
                }
            }
            Value::Map(map) => self.map(&map.peek(), indent, depth)?,
            Value::Record(record) => self.map(&record.serialized(), indent, depth)?,
            _ if self.dialect == Dialect::V3 && value.is_container() => {
                self.word(if value.as_map().is_some() { "{}" } else { "[]" });
            }
            _ => self.word("null"),
        }
        self.budget.allow_text(self.out.len())
    }

    fn map(&mut self, entries: &[(Str, Value)], indent: usize, depth: usize) -> Result<()> {
        if entries.is_empty() {
            self.word("{}");
        }
        let (depth, is_v3) = (self.budget.descend(depth)?, self.dialect == Dialect::V3);
        self.budget.work(entries.iter().map(|(key, _)| 2 + key.len() / 8).sum())?;
        let entries = entries.iter().map(|(key, value)| (valid(key), value)).collect();
        for (key, value) in order::sort(entries, &|a, b| order::is_before(&a.0, &b.0, is_v3)) {
            if key.len() > MAX_SIMPLE_KEY || key.contains(is_break) {
                self.sign(indent, b'?');
                self.string(&key, Some(indent + 2))?;
                self.sign(indent, b':');
            } else {
                self.indent(indent);
                self.string(&key, None)?;
                self.put(':');
            }
            self.node(value, Some(indent), depth)?;
        }
        Ok(())
    }

    fn float(&self, float: f64) -> Result<String> {
        let is_whole = float.fract() == 0.0 && (i64::MIN as f64..u64::MAX as f64).contains(&float);
        match self.dialect {
            Dialect::V2 if !float.is_finite() => Err(Fault::new("JSON has no such number")),
            // Adding zero takes the sign off a negative one.
            Dialect::V2 if is_whole => Ok((float + 0.0).to_string()),
            _ if float.is_nan() => Ok(".nan".into()),
            _ if float.is_infinite() => Ok(if float > 0.0 { ".inf" } else { "-.inf" }.into()),
            _ => Ok(number::general(float, None)),
        }
    }

    #[inline]
    fn put(&mut self, rune: char) {
        if rune.is_ascii() {
            self.out.push(rune as u8)
        } else {
            push_rune(&mut self.out, rune)
        }
        (self.column, self.is_in_margin) = (self.column + 1, false);
    }

    fn put_all(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
        (self.column, self.is_in_margin) = (self.column + text.chars().count(), false);
    }

    fn put_break(&mut self, rune: char) {
        push_rune(&mut self.out, rune);
        (self.column, self.is_in_margin) = (0, true);
    }

    /// Starts a token, with a space if it follows a sign.
    fn word(&mut self, text: &str) {
        if self.column > 0 && self.out.last() != Some(&b' ') {
            self.put(' ');
        }
        self.put_all(text);
    }

    fn indent(&mut self, indent: usize) {
        if !self.is_in_margin || self.column > indent {
            self.put_break('\n');
        }
        self.out.resize(self.out.len() + indent - self.column, b' ');
        self.column = indent;
    }

    fn sign(&mut self, indent: usize, sign: u8) {
        self.indent(indent);
        self.out.push(sign);
        self.column += 1;
    }

    /// `indent` is that of its further lines. A simple key can have none.
    fn string(&mut self, text: &str, indent: Option<usize>) -> Result<()> {
        self.budget.escape(text.as_bytes())?;
        let may_fold = indent.is_some() && self.dialect == Dialect::V2;
        match self.style(text)? {
            Style::Plain if self.column + text.len() < WIDTH || !may_fold => self.word(text),
            Style::Literal => self.literal(text, indent.unwrap_or(0))?,
            style => self.flowing(text, style, indent.unwrap_or(0), may_fold)?,
        }
        Ok(())
    }

    fn style(&self, text: &str) -> Result<Style> {
        let is_simple = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'/' | b'-' | b'_');
        if text.bytes().all(is_simple) && !text.starts_with(['-', '.']) {
            return Ok(if is_ambiguous(text) { Style::DoubleQuoted } else { Style::Plain });
        }
        let (mut has_special, mut has_tab, mut has_break, mut has_sign) = (false, false, false, false);
        let (mut has_space_before_break, mut has_space_after_break, mut previous) = (false, false, 'a');
        for rune in text.chars() {
            if matches!(rune, '$'..='~') {
                previous = rune;
                continue;
            } else if rune > '~' && self.dialect == Dialect::V2 && is_forbidden(rune) {
                // JSON leaves these as they are, and go-yaml then refuses to read it.
                return Err(Fault::new("yaml: control characters are not allowed"));
            }
            has_tab |= rune == '\t';
            has_special |= rune != '\t' && !is_printable(rune);
            has_break |= is_break(rune);
            has_space_before_break |= previous == ' ' && is_break(rune);
            has_space_after_break |= rune == ' ' && is_break(previous);
            has_sign |= matches!((previous, rune), (':', ' ') | (' ', '#'));
            previous = rune;
        }
        let needs_escapes = has_special || has_space_before_break || (has_tab && self.dialect == Dialect::V2);
        let starts_with_sign = match text.as_bytes() {
            [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
            bytes => bytes.first().is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first)),
        };
        Ok(match text.contains('\n') {
            _ if needs_escapes => Style::DoubleQuoted,
            true if previous == ' ' => Style::DoubleQuoted,
            true => Style::Literal,
            false if has_tab || has_space_after_break || is_ambiguous(text) => Style::DoubleQuoted,
            false if has_sign || has_break || starts_with_sign || matches!(previous, ' ' | ':') => Style::SingleQuoted,
            false => Style::Plain,
        })
    }

    fn literal(&mut self, text: &str, indent: usize) -> Result<()> {
        self.word(if text.starts_with(|first| first == ' ' || is_break(first)) { "|2" } else { "|" });
        match text.strip_suffix(is_break) {
            None => self.put('-'),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.put('+'),
            Some(_) => {}
        }
        self.put_break('\n');
        for line in text.split_inclusive(is_break) {
            let content = line.strip_suffix(is_break).unwrap_or(line);
            if !content.is_empty() {
                self.indent(indent);
                self.put_all(content);
            }
            line[content.len()..].chars().for_each(|end| self.put_break(end));
            self.budget.allow_text(self.out.len())?;
        }
        Ok(())
    }

    /// A plain or a quoted scalar, folded at spaces.
    fn flowing(&mut self, text: &str, style: Style, indent: usize, may_fold: bool) -> Result<()> {
        let mark = match style {
            Style::SingleQuoted => "'",
            Style::DoubleQuoted => "\"",
            Style::Plain | Style::Literal => "",
        };
        self.word(mark);
        let mut previous = ' ';
        for (at, rune) in text.char_indices() {
            let next = text.as_bytes().get(at + 1);
            let is_between_words = || previous != ' ' && next.is_some_and(|it| *it != b' ' || mark == "\"");
            match rune {
                ' ' if may_fold && self.column > WIDTH && is_between_words() => {
                    self.indent(indent);
                    if next == Some(&b' ') {
                        self.put('\\');
                    }
                }
                _ if mark == "\"" && (!is_printable(rune) || is_break(rune) || matches!(rune, '"' | '\\')) => {
                    self.escape(rune)
                }
                _ if is_break(rune) => self.put_break(rune),
                _ => {
                    if is_break(previous) && mark == "'" && rune != ' ' {
                        self.indent(indent);
                    }
                    if rune == '\'' && mark == "'" {
                        self.put(rune);
                    }
                    self.put(rune);
                }
            }
            previous = rune;
            self.budget.allow_text(self.out.len())?;
        }
        self.put_all(mark);
        Ok(())
    }

    fn escape(&mut self, rune: char) {
        let (start, code) = (self.out.len(), u32::from(rune));
        let _ = match ESCAPES.iter().find(|(known, _)| *known == rune) {
            Some((_, letter)) => self.out.write_all(&[b'\\', *letter]),
            None if code <= 0xFF => write!(self.out, "\\x{code:02X}"),
            None if code <= 0xFFFF => write!(self.out, "\\u{code:04X}"),
            None => write!(self.out, "\\U{code:08X}"),
        };
        (self.column, self.is_in_margin) = (self.column + self.out.len() - start, false);
    }
}
