//! CEL text to tokens.

use super::syntax::Literal;

const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "[", "]", "{", "}", "(", ")", ".", ",", "-", "!", "?", ":", "+", "*",
    "/", "%",
];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    /// An operator, a bracket or `in`.
    Symbol,
    Name,
    /// Without its sign, which decides whether it is in range.
    Int(u64),
    Literal(Literal),
    End,
}

/// Each token with its text. The last is [`Token::End`].
pub(super) fn tokens(mut rest: &str) -> Result<Vec<(Token, &str)>, String> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start_matches(['\t', ' ', '\r', '\n', '\x0c']);
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        let Some(first) = rest.chars().next() else { break };
        let word = &rest[..span(rest, |c| c.is_ascii_alphanumeric() || c == '_')];
        let is_prefix = ["", "r", "b", "br"].iter().any(|prefix| word.eq_ignore_ascii_case(prefix));
        let (token, length) = if is_prefix && rest[word.len()..].starts_with(['"', '\'']) {
            quoted(rest, word)?
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            number(rest)?
        } else if !word.is_empty() {
            let token = match word {
                "true" | "false" => Token::Literal(Literal::Bool(word == "true")),
                "null" => Token::Literal(Literal::Null),
                "in" => Token::Symbol,
                _ => Token::Name,
            };
            (token, word.len())
        } else {
            let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            (Token::Symbol, symbol.ok_or_else(|| format!("token recognition error at: {first:?}"))?.len())
        };
        tokens.push((token, &rest[..length]));
        rest = &rest[length..];
    }
    tokens.push((Token::End, "<EOF>"));
    Ok(tokens)
}

fn span(text: &str, is_in: impl Fn(char) -> bool) -> usize {
    text.find(|c| !is_in(c)).unwrap_or(text.len())
}

fn number(text: &str) -> Result<(Token, usize), String> {
    let digits = |from: usize| span(&text[from..], |c| c.is_ascii_digit());
    let hex = text.strip_prefix("0x").map_or(0, |rest| span(rest, |c| c.is_ascii_hexdigit()));
    let (start, whole, radix) = if hex > 0 { (2, 2 + hex, 16) } else { (0, digits(0), 10) };
    let mut end = whole;
    if hex == 0 && text[end..].starts_with('.') && digits(end + 1) > 0 {
        end += 1 + digits(end + 1);
    }
    if hex == 0 && text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        end = if digits(exponent) > 0 { exponent + digits(exponent) } else { end };
    }
    let out_of_range = || format!("the number {} is out of range", &text[..end]);
    if end > whole {
        let value = text[..end].parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(out_of_range)?;
        return Ok((Token::Literal(Literal::Double(value)), end));
    }
    let value = u64::from_str_radix(&text[start..end], radix).map_err(|_| out_of_range())?;
    Ok(match text[end..].starts_with(['u', 'U']) {
        true => (Token::Literal(Literal::Uint(value)), end + 1),
        false => (Token::Int(value), end),
    })
}

/// A string or bytes, whose opening quote follows `prefix`.
fn quoted(text: &str, prefix: &str) -> Result<(Token, usize), String> {
    let (is_raw, is_bytes) = (prefix.contains(['r', 'R']), prefix.contains(['b', 'B']));
    let body = &text[prefix.len()..];
    let quote = &body[..if body.starts_with("'''") || body.starts_with("\"\"\"") { 3 } else { 1 }];
    let (mut rest, mut bytes) = (&body[quote.len()..], Vec::new());
    while !rest.starts_with(quote) {
        let mut next =
            rest.chars().next().filter(|c| quote.len() == 3 || !"\n\r".contains(*c)).ok_or("a string is not closed")?;
        rest = &rest[next.len_utf8()..];
        if next == '\\' && !is_raw {
            let (escaped, length) =
                escape(rest).filter(|_| !is_bytes || !rest.starts_with(['u', 'U'])).ok_or_else(|| {
                    let letter = String::from_iter(rest.chars().next());
                    format!(
                        "a string has the unknown escape `\\{letter}`; write `\\\\{letter}`, or a raw string: r'...'"
                    )
                })?;
            (next, rest) = (escaped, &rest[length..]);
            if is_bytes {
                bytes.push(escaped as u8);
                continue;
            }
        }
        bytes.extend(next.encode_utf8(&mut [0; 4]).bytes());
    }
    let literal =
        if is_bytes { Literal::Bytes(bytes) } else { Literal::String(String::from_utf8_lossy(&bytes).into_owned()) };
    Ok((Token::Literal(literal), text.len() - rest.len() + quote.len()))
}

/// The character that follows a backslash, and the length of its spelling.
fn escape(text: &str) -> Option<(char, usize)> {
    let (start, end, radix) = match text.chars().next()? {
        'x' | 'X' => (1, 3, 16),
        'u' => (1, 5, 16),
        'U' => (1, 9, 16),
        '0'..='3' => (0, 3, 8),
        letter => {
            let index = "abfnrtv\"'\\?`".find(letter)?;
            return Some(("\x07\x08\x0c\n\r\t\x0b\"'\\?`".chars().nth(index)?, 1));
        }
    };
    let digits = text.get(start..end).filter(|digits| !digits.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(digits, radix).ok()?)?, end))
}
