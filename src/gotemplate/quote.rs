//! Go's string and character literals, written and read.

use std::io::Write as _;

use super::text::{push_rune, runes};

const ESCAPES: [(u8, u8); 8] =
    [(7, b'a'), (8, b'b'), (12, b'f'), (b'\n', b'n'), (b'\r', b'r'), (b'\t', b't'), (11, b'v'), (b'\\', b'\\')];

/// `unicode.IsPrint`.
pub(crate) fn is_printable(rune: char) -> bool {
    match rune {
        ' '..='~' => true,
        // Rust has the table, and shows it only through this. The letter keeps a combining mark from being escaped.
        _ => !rune.is_whitespace() && String::from_iter(['a', rune]).escape_debug().count() == 2,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Alphabet {
    Unicode,
    Ascii,
}

pub(super) fn quote(out: &mut Vec<u8>, text: &[u8], mark: u8, alphabet: Alphabet) {
    out.push(mark);
    for (bytes, rune) in runes(text) {
        let _ = match rune {
            _ if bytes[0] == mark => out.write_all(&[b'\\', mark]),
            Some(rune) if rune != '\\' && is_printable(rune) && (rune.is_ascii() || alphabet == Alphabet::Unicode) => {
                out.write_all(bytes)
            }
            Some(rune @ '\u{80}'..='\u{FFFF}') => write!(out, "\\u{:04x}", u32::from(rune)),
            Some(rune @ '\u{10000}'..) => write!(out, "\\U{:08x}", u32::from(rune)),
            _ => match ESCAPES.iter().find(|(byte, _)| *byte == bytes[0]) {
                Some((_, letter)) => out.write_all(&[b'\\', *letter]),
                None => write!(out, "\\x{:02x}", bytes[0]),
            },
        };
    }
    out.push(mark);
}

/// What stands between two `mark`s.
pub(super) fn unquote(mut text: &[u8], mark: u8) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        let letter = *text.get(at + 1)?;
        let (start, length, radix) = match letter {
            b'x' => (at + 2, 2, 16),
            b'u' => (at + 2, 4, 16),
            b'U' => (at + 2, 8, 16),
            b'0'..=b'7' => (at + 1, 3, 8),
            _ => (at + 2, 0, 16),
        };
        let code = number(text.get(start..start + length)?, radix)?;
        match letter {
            b'u' | b'U' => push_rune(&mut out, char::from_u32(code)?),
            _ if length > 0 => out.push(code.try_into().ok()?),
            _ if letter == mark => out.push(mark),
            _ => out.push(ESCAPES.iter().find(|(_, known)| *known == letter)?.0),
        }
        text = &text[start + length..];
    }
    out.extend_from_slice(text);
    Some(out)
}

/// The value of at most eight digits.
pub(super) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| Some(sum * radix + char::from(*digit).to_digit(radix)?))
}
