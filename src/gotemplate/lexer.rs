//! Cuts a template into text and actions, and each action into tokens. No error repeats the template.

use memchr::{memchr_iter, memmem};

use super::budget::Budget;
use super::fault::{Fault, Result};
use super::number::{parse_float, parse_int64};
use super::quote::unquote;
use super::text::runes;
use super::value::Value;

/// About what a token takes in memory, with the syntax that is made of it.
const TOKEN_BYTES: usize = 96;

#[derive(Debug)]
pub(super) enum Token<'t> {
    /// A keyword, or the name of a function.
    Word(&'t str),
    /// Without its dot.
    Field(&'t str),
    /// With its `$`.
    Variable(&'t str),
    Literal(Value),
    Dot,
    Declare,
    Assign,
    Pipe,
    Comma,
    Open,
    Close,
}

pub(super) struct Spaced<'t> {
    pub token: Token<'t>,
    pub follows_space: bool,
}

pub(super) enum Piece<'t> {
    Text(&'t [u8]),
    /// The source is what stands between the delimiters, without the marks and the spaces around it.
    Action {
        tokens: Vec<Spaced<'t>>,
        source: &'t [u8],
    },
    End,
}

pub(super) struct Lexer<'t> {
    text: &'t [u8],
    at: usize,
    /// The line of the last action, which starts at `counted`.
    pub line: u32,
    counted: usize,
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

fn trims_left(action: &[u8]) -> bool {
    matches!(action, [b'{', b'{', b'-', next, ..] if is_space(next))
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Lexer<'t> {
        Lexer { text, at: 0, line: 1, counted: 0 }
    }

    fn rest(&self) -> &'t [u8] {
        &self.text[self.at..]
    }

    pub fn next(&mut self, budget: &mut Budget) -> Result<Piece<'t>> {
        while !self.rest().is_empty() {
            budget.work(4)?;
            budget.allocate(TOKEN_BYTES)?;
            let length = memmem::find(self.rest(), b"{{").unwrap_or(self.rest().len());
            if length > 0 {
                let (text, next) = self.rest().split_at(length);
                self.at += length;
                let cut = if trims_left(next) { text.iter().rev().take_while(|it| is_space(it)).count() } else { 0 };
                if cut < length {
                    return Ok(Piece::Text(&text[..length - cut]));
                }
            }
            self.line += memchr_iter(b'\n', &self.text[self.counted..self.at]).count() as u32;
            self.counted = self.at;
            self.at += if trims_left(self.rest()) { 4 } else { 2 };
            let Some(comment) = self.rest().strip_prefix(b"/*") else { return self.action(budget) };
            self.at += memmem::find(comment, b"*/").ok_or_else(|| Fault::new("unclosed comment"))? + 4;
            if !self.close() {
                return Err(Fault::new("comment ends before closing delimiter"));
            }
        }
        Ok(Piece::End)
    }

    /// Goes past the end of an action, if that is here.
    fn close(&mut self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => self.at += 2,
            [space, b'-', b'}', b'}', rest @ ..] if is_space(space) => {
                self.at += 4 + rest.iter().take_while(|byte| is_space(byte)).count();
            }
            _ => return false,
        }
        true
    }

    fn action(&mut self, budget: &mut Budget) -> Result<Piece<'t>> {
        let (start, mut tokens, mut follows_space) = (self.at, Vec::new(), false);
        loop {
            let end = self.at;
            if self.close() {
                return Ok(Piece::Action { tokens, source: self.text[start..end].trim_ascii() });
            }
            if is_space(self.rest().first().ok_or_else(|| Fault::new("unclosed action"))?) {
                (self.at, follows_space) = (self.at + 1, true);
            } else {
                budget.work(8)?;
                budget.allocate(TOKEN_BYTES)?;
                tokens.push(Spaced { token: self.token()?, follows_space: std::mem::take(&mut follows_space) });
            }
        }
    }

    fn token(&mut self) -> Result<Token<'t>> {
        let (token, length) = match self.rest() {
            [b':', b'=', ..] => (Token::Declare, 2),
            [b'=', ..] => (Token::Assign, 1),
            [b'|', ..] => (Token::Pipe, 1),
            [b',', ..] => (Token::Comma, 1),
            [b'(', ..] => (Token::Open, 1),
            [b')', ..] => (Token::Close, 1),
            [b'`', rest @ ..] => {
                let length = memchr::memchr(b'`', rest).ok_or_else(|| Fault::new("unterminated raw quoted string"))?;
                let text = Vec::from_iter(rest[..length].iter().copied().filter(|byte| *byte != b'\r'));
                (Token::Literal(Value::text(text)), length + 2)
            }
            [b'"' | b'\'', ..] => return self.quoted().map(Token::Literal),
            [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => return self.number().map(Token::Literal),
            [b'.', ..] => {
                return self.name(1).map(|name| if name == "." { Token::Dot } else { Token::Field(&name[1..]) });
            }
            [b'$', ..] => return self.name(1).map(Token::Variable),
            _ => return self.name(0).map(Token::Word),
        };
        self.at += length;
        Ok(token)
    }

    /// With the sign before it, which is `sign` bytes long.
    fn name(&mut self, sign: usize) -> Result<&'t str> {
        let letters =
            runes(&self.rest()[sign..]).take_while(|(_, it)| it.is_some_and(|it| it == '_' || it.is_alphanumeric()));
        let (name, rest) = self.rest().split_at(sign + letters.map(|(bytes, _)| bytes.len()).sum::<usize>());
        let ends_well =
            rest.first().is_none_or(|next| is_space(next) || b".,|:()".contains(next)) || rest.starts_with(b"}}");
        match (std::str::from_utf8(name), rest.first()) {
            (Ok(name), _) if ends_well && !name.is_empty() => {
                self.at += name.len();
                Ok(name)
            }
            (_, next) => Err(Fault::new(format!("bad character {:?}", char::from(next.copied().unwrap_or(b' '))))),
        }
    }

    fn quoted(&mut self) -> Result<Value> {
        let (rest, mut end) = (self.rest(), 1);
        while rest.get(end) != Some(&rest[0]) {
            end += usize::from(rest.get(end) == Some(&b'\\'));
            if rest.get(end).is_none_or(|byte| *byte == b'\n') {
                return Err(Fault::new("unterminated quoted string"));
            }
            end += 1;
        }
        self.at += end + 1;
        let text = unquote(&rest[1..end], rest[0]).ok_or_else(|| Fault::new("invalid escape in a quoted string"))?;
        if rest[0] == b'"' {
            return Ok(Value::text(text));
        }
        match runes(&text).next() {
            Some((bytes, rune)) if bytes.len() == text.len() => {
                Ok(Value::int(rune.map_or(bytes[0].into(), u32::from).into()))
            }
            _ => Err(Fault::new("malformed character constant")),
        }
    }

    fn number(&mut self) -> Result<Value> {
        let rest = self.rest();
        let continues = |pair: &[u8]| match pair[1] {
            b'+' | b'-' => b"eEpP".contains(&pair[0]),
            byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
        };
        let text = String::from_utf8_lossy(&rest[..1 + rest.windows(2).take_while(|pair| continues(pair)).count()]);
        self.at += text.len();
        let is_float = text.contains(['.', 'e', 'E', 'p', 'P']) && text.contains(|it: char| it.is_ascii_digit());
        let float = || parse_float(&text.replace('_', "")).filter(|_| is_float).map(Value::Float);
        parse_int64(&text).map(Value::int).or_else(float).ok_or_else(|| Fault::new("bad number syntax"))
    }
}
