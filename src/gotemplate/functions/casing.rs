//! Changing the case of letters, and the way in which words are joined.

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::Result;
use crate::gotemplate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("upper", "s", |cx, a| by_rune(cx, a, |_, rune| Some(upper(rune)))),
    function("lower", "s", |cx, a| by_rune(cx, a, |_, rune| Some(lower(rune)))),
    function("title", "s", |cx, a| {
        by_rune(cx, a, |previous, rune| {
            let is_gap =
                previous.is_whitespace() || (previous.is_ascii() && !previous.is_alphanumeric() && previous != '_');
            Some(if is_gap { upper(rune) } else { rune })
        })
    }),
    function("untitle", "s", |cx, a| {
        by_rune(cx, a, |previous, rune| Some(if previous.is_whitespace() { lower(rune) } else { rune }))
    }),
    function("swapcase", "s", |cx, a| {
        by_rune(cx, a, |_, rune| Some(if rune.is_uppercase() { lower(rune) } else { upper(rune) }))
    }),
    function("nospace", "s", |cx, a| by_byte(cx, a, |_, rune| !rune.is_whitespace())),
    function("initials", "s", |cx, a| {
        by_byte(cx, a, |previous, rune| previous.is_whitespace() && !rune.is_whitespace())
    }),
    function("camelcase", "s", |cx, a| whole(cx, a, pascal_case)),
    function("snakecase", "s", |cx, a| whole(cx, a, |text| separate_words(text, '_'))),
    function("kebabcase", "s", |cx, a| whole(cx, a, |text| separate_words(text, '-'))),
];

/// Go maps one character to one, so `ß` stays.
fn upper(rune: char) -> char {
    let mut all = rune.to_uppercase();
    all.next().filter(|_| all.len() == 0).unwrap_or(rune)
}

fn lower(rune: char) -> char {
    rune.to_lowercase().next().unwrap_or(rune)
}

fn whole(context: &mut Context, arguments: &[Value], convert: impl FnOnce(&str) -> String) -> Result<Value> {
    context.budget.work(arguments[0].bytes().len() / 2)?;
    context.text(convert(&arguments[0].lossy()))
}

/// `convert` is given the character before too, which for the first is a space.
fn by_rune(context: &mut Context, arguments: &[Value], convert: fn(char, char) -> Option<char>) -> Result<Value> {
    let mut previous = ' ';
    whole(context, arguments, |text| {
        text.chars().filter_map(|rune| convert(std::mem::replace(&mut previous, rune), rune)).collect()
    })
}

/// Sprig takes each byte for a character here, and so garbles what is not ASCII, unless nothing is dropped.
fn by_byte(context: &mut Context, arguments: &[Value], is_kept: fn(char, char) -> bool) -> Result<Value> {
    let (bytes, mut previous) = (arguments[0].bytes(), ' ');
    context.budget.work(bytes.len() / 4)?;
    let runes = bytes.iter().map(|byte| char::from(*byte));
    let kept: String = runes.filter(|rune| is_kept(std::mem::replace(&mut previous, *rune), *rune)).collect();
    if kept.chars().count() == bytes.len() { Ok(arguments[0].clone()) } else { context.text(kept) }
}

fn is_connector(rune: char) -> bool {
    rune == '-' || rune == '_' || rune.is_whitespace()
}

fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = String::from(&text[..text.len() - words.len()]);
    // Sprig repeats the last character of a text that has no word.
    out.extend(text.chars().next_back().filter(|_| words.is_empty()));
    let (mut starts_word, mut is_shouting) = (true, false);
    for (at, rune) in words.char_indices() {
        if is_connector(rune) {
            // Of several connectors, only the one before a word goes.
            out.extend(words[at..].chars().nth(1).is_none_or(is_connector).then_some(rune));
            starts_word = true;
        } else if std::mem::take(&mut starts_word) {
            is_shouting = rune.is_uppercase();
            out.push(upper(rune));
        } else {
            is_shouting &= rune.is_uppercase();
            out.push(if is_shouting { lower(rune) } else { rune });
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

fn class(rune: char) -> Class {
    match rune {
        _ if is_connector(rune) => Class::Connector,
        _ if rune.is_ascii_punctuation() && !"$+<=>^`|~".contains(rune) => Class::Punctuation,
        _ if rune.is_uppercase() => Class::Upper,
        '\u{3400}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}' => Class::Other,
        _ if rune.is_alphabetic() => Class::Lower,
        _ if rune.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// `HTTPServer2` is `HTTP`, `Server` and `2`.
fn words(mut text: &str) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let own = class(first);
        let is_capitalised = own == Class::Upper && text.chars().nth(1).map(class) == Some(Class::Lower);
        let continues = |rune: char| match own {
            Class::Punctuation => class(rune) == own || matches!(rune, '-' | '_'),
            _ => class(rune) == if is_capitalised { Class::Lower } else { own },
        };
        let mut rest = text[first.len_utf8()..].trim_start_matches(continues);
        if own == Class::Upper && rest.starts_with(|rune| class(rune) == Class::Lower) {
            let run = &text[..text.len() - rest.len()];
            rest = &text[run.char_indices().next_back()?.0..];
        }
        let word = &text[..text.len() - rest.len()];
        text = rest;
        Some((own, word))
    })
}

fn separate_words(text: &str, connector: char) -> String {
    let (mut out, mut words) = (String::new(), words(text).peekable());
    // After a number that starts a word, as in `http_2xx`, small letters and digits stay with it.
    let (mut previous, mut follows_number) = (Class::Connector, false);
    while let Some((class, word)) = words.next() {
        let is_sign = |class| matches!(class, Class::Connector | Class::Punctuation);
        let starts_word = match class {
            _ if is_sign(previous) || is_sign(class) => false,
            Class::Lower | Class::Number if follows_number => false,
            Class::Number => words.peek().is_some_and(|(next, _)| *next == Class::Lower),
            _ => true,
        };
        follows_number = match class {
            Class::Number => follows_number || starts_word || is_sign(previous),
            _ => follows_number && class == Class::Lower,
        };
        out.extend(starts_word.then_some(connector));
        out.extend(word.chars().map(|rune| if class == Class::Connector { connector } else { lower(rune) }));
        previous = class;
    }
    out
}
