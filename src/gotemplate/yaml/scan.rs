//! A position in a YAML text, and the scalars that can be read there. No error repeats the text.

use std::borrow::Cow;

use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::quote::number;

/// The column of the enclosing list or map, which at the top is -1.
pub type Indent = isize;

/// Lines end in `\n` alone, and the text holds no NUL, which stands for its end.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    text: &'t str,
    pub at: usize,
    line_start: usize,
    /// Where the first token of the line starts.
    line_content: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Block,
    /// Inside `[...]` or `{...}`.
    Flow,
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | 0)
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Cursor<'t> {
        let mut cursor = Cursor { text, at: 0, line_start: 0, line_content: 0 };
        cursor.skip_indent();
        cursor
    }

    #[inline]
    pub fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    pub fn column(&self) -> Indent {
        (self.at - self.line_start) as Indent
    }

    pub fn starts_line(&self) -> bool {
        self.at == self.line_content
    }

    pub fn is_on_line_of(&self, other: &Cursor) -> bool {
        self.line_start == other.line_start
    }

    /// Whether `sign` stands here, before a blank.
    #[inline]
    pub fn is_at(&self, sign: u8) -> bool {
        self.peek(0) == sign && is_blank(self.peek(1))
    }

    pub fn is_at_marker(&self, marker: &str) -> bool {
        self.at == self.line_start
            && self.text.as_bytes()[self.at..].starts_with(marker.as_bytes())
            && is_blank(self.peek(3))
    }

    #[inline]
    pub fn is_at_document_end(&self) -> bool {
        self.peek(0) == 0 || (self.at == self.line_start && (self.is_at_marker("---") || self.is_at_marker("...")))
    }

    #[cold]
    pub fn fault(&self, problem: &str) -> Fault {
        let line = memchr::memchr_iter(b'\n', &self.text.as_bytes()[..self.line_start]).count() + 1;
        Fault::new(format!("yaml: line {line}: {problem}"))
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'t str {
        let (start, rest) = (self.at, &self.text.as_bytes()[self.at..]);
        self.at += rest.iter().position(|byte| !wanted(*byte)).unwrap_or(rest.len());
        self.text.get(start..self.at).unwrap_or_default()
    }

    #[inline]
    pub fn skip_spaces(&mut self) {
        while matches!(self.peek(0), b' ' | b'\t') {
            self.at += 1;
        }
    }

    pub fn rest_of_line(&mut self) -> &'t str {
        let rest = &self.text[self.at..];
        let line = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        self.at += line.len();
        line
    }

    fn skip_indent(&mut self) {
        while self.peek(0) == b' ' {
            self.at += 1;
        }
        self.line_content = self.at;
    }

    /// From a line's end to the first token of the next.
    fn next_line(&mut self) {
        self.at += 1;
        self.line_start = self.at;
        self.skip_indent();
    }

    /// Skips blanks and comments.
    pub fn skip_to_token(&mut self, layout: Layout) -> Result<()> {
        loop {
            let is_indented_by_tab = self.starts_line() && self.peek(0) == b'\t' && layout == Layout::Block;
            self.skip_spaces();
            match self.peek(0) {
                b'#' => drop(self.rest_of_line()),
                b'\n' => self.next_line(),
                1.. if is_indented_by_tab => return Err(self.fault("found character that cannot start any token")),
                _ => return Ok(()),
            }
        }
    }

    /// Skips blanks, and counts the line ends among them.
    fn skip_breaks(&mut self) -> usize {
        let mut breaks = 0;
        loop {
            self.skip_spaces();
            if self.peek(0) != b'\n' {
                return breaks;
            }
            self.next_line();
            breaks += 1;
        }
    }

    pub fn can_start_plain(&self, layout: Layout) -> bool {
        match self.peek(0) {
            b'-' => !is_blank(self.peek(1)),
            b'?' | b':' => layout == Layout::Block && !is_blank(self.peek(1)),
            b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>' => false,
            b'\'' | b'"' | b'%' | b'@' | b'`' => false,
            other => !is_blank(other),
        }
    }

    /// The part of a plain scalar that is on this line.
    pub fn plain_line(&mut self, layout: Layout) -> &'t str {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let mut end = start;
        for (index, byte) in (start..).zip(&bytes[start..]) {
            match byte {
                b' ' | b'\t' => continue,
                b'\n' => break,
                b':' if bytes.get(index + 1).is_none_or(|next| is_blank(*next)) => break,
                b'#' if end < index || index == start => break,
                b',' | b'?' | b'[' | b']' | b'{' | b'}' if layout == Layout::Flow => break,
                _ => end = index + 1,
            }
        }
        self.at = end;
        &self.text[start..end]
    }

    pub fn plain(&mut self, parent: Indent, layout: Layout) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(self.plain_line(layout));
        loop {
            let mut ahead = *self;
            let breaks = ahead.skip_breaks();
            let is_outside = layout == Layout::Block && (ahead.line_content - ahead.line_start) as Indent <= parent;
            let more =
                if breaks == 0 || is_outside || ahead.is_at_document_end() { "" } else { ahead.plain_line(layout) };
            if more.is_empty() {
                return text;
            }
            fold(text.to_mut(), breaks);
            text += more;
            *self = ahead;
        }
    }

    pub fn quoted(&mut self) -> Result<Cow<'t, str>> {
        let (mark, mut text) = (self.peek(0), Cow::Borrowed(""));
        self.at += 1;
        loop {
            let run = self.take_while(|byte| byte != mark && byte != b'\n' && (byte != b'\\' || mark == b'\''));
            text += if self.peek(0) == b'\n' { run.trim_end_matches([' ', '\t']) } else { run };
            match (self.peek(0), self.peek(1)) {
                (0, _) => return Err(self.fault("found unexpected end of stream")),
                (b'\'', b'\'') => {
                    text.to_mut().push('\'');
                    self.at += 2;
                }
                (b'\n', _) => fold(text.to_mut(), self.skip_breaks()),
                (b'\\', b'\n') => {
                    self.at += 1;
                    text.to_mut().extend(std::iter::repeat_n('\n', self.skip_breaks() - 1));
                }
                (b'\\', _) => text.to_mut().push(self.escape()?),
                _ => {
                    self.at += 1;
                    return Ok(text);
                }
            }
            if self.peek(0) != 0 && self.is_at_document_end() {
                return Err(self.fault("found unexpected document indicator"));
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        let letter = self.peek(1);
        let digits = [(b'x', 2), (b'u', 4), (b'U', 8)].iter().find(|it| it.0 == letter).map_or(0, |it| it.1);
        let rune = match letter {
            b'x' | b'u' | b'U' => {
                let code = self.text.as_bytes().get(self.at + 2..self.at + 2 + digits).and_then(|it| number(it, 16));
                code.and_then(char::from_u32)
            }
            b'\t' | b' ' | b'\'' | b'/' => Some(letter.into()),
            _ => ESCAPES.iter().find(|(_, known)| *known == letter).map(|(rune, _)| *rune),
        };
        let rune = rune.ok_or_else(|| self.fault("found unknown escape character"))?;
        self.at += 2 + digits;
        Ok(rune)
    }

    /// From a `|` or a `>` to the first token after the scalar.
    pub fn block_scalar(&mut self, parent: Indent) -> Result<String> {
        let is_folded = self.peek(0) == b'>';
        self.at += 1;
        let header = self.take_while(|byte| matches!(byte, b'+' | b'-' | b'1'..=b'9'));
        let step = header.trim_matches(['+', '-']).parse::<Indent>().ok();
        let rest = self.rest_of_line().trim_start_matches([' ', '\t']);
        if header.len() > 1 + usize::from(step.is_some())
            || step > Some(9)
            || !(rest.is_empty() || rest.starts_with('#'))
        {
            return Err(self.fault("did not find expected comment or line break"));
        }
        let (mut indent, mut widest) = (step.map(|step| parent.max(0) + step), (parent + 1).max(1));
        let (mut text, mut breaks, mut was_indented) = (String::new(), 0, false);
        // The end of the header's line is no part of the scalar.
        let mut is_after_header = true;
        while self.peek(0) == b'\n' {
            breaks += usize::from(!std::mem::take(&mut is_after_header));
            self.next_line();
            widest = widest.max(self.column());
            if self.peek(0) == b'\n' && indent.is_none_or(|indent| self.column() <= indent) {
                continue;
            }
            let indent = *indent.get_or_insert(widest);
            if self.column() < indent || (self.peek(0) == 0 && self.column() == indent) {
                break;
            }
            self.at = self.line_start + indent as usize;
            let is_indented = matches!(self.peek(0), b' ' | b'\t');
            if is_folded && !text.is_empty() && !was_indented && !is_indented {
                fold(&mut text, breaks);
            } else {
                text.extend(std::iter::repeat_n('\n', breaks));
            }
            text += self.rest_of_line();
            (breaks, was_indented) = (0, is_indented);
        }
        let kept = match header {
            _ if header.contains('+') => breaks,
            _ if header.contains('-') || text.is_empty() => 0,
            _ => breaks.min(1),
        };
        text.extend(std::iter::repeat_n('\n', kept));
        Ok(text)
    }
}

/// The characters that have a letter of their own after a backslash.
#[rustfmt::skip]
pub const ESCAPES: [(char, u8); 15] = [
    ('\0', b'0'), ('\u{7}', b'a'), ('\u{8}', b'b'), ('\t', b't'), ('\n', b'n'), ('\u{B}', b'v'), ('\u{C}', b'f'),
    ('\r', b'r'), ('\u{1B}', b'e'), ('"', b'"'), ('\\', b'\\'), ('\u{85}', b'N'), ('\u{A0}', b'_'), ('\u{2028}', b'L'),
    ('\u{2029}', b'P'),
];

/// One line end reads as a space, and more as one fewer.
fn fold(text: &mut String, breaks: usize) {
    match breaks {
        0 | 1 => text.push(' '),
        _ => text.extend(std::iter::repeat_n('\n', breaks - 1)),
    }
}

/// Whether go-yaml refuses any text that holds this.
pub fn is_forbidden(rune: char) -> bool {
    (rune.is_control() && !matches!(rune, '\t' | '\n' | '\r' | '\u{85}')) || matches!(rune, '\u{FFFE}' | '\u{FFFF}')
}
