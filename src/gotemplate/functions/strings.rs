//! Cutting, joining, padding and quoting text. Positions count bytes, as in Go.

use memchr::{memchr_iter, memmem};

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::format::{display, to_text};
use crate::gotemplate::quote::{Alphabet, quote};
use crate::gotemplate::text::{Str, split, trim};
use crate::gotemplate::value::{ListType, MapType, Value};

pub const FUNCTIONS: &[Function] = &[
    function("toString", "a", |cx, a| to_text(&a[0], &mut cx.budget).map(Value::Str)),
    function("toStrings", "a", |cx, a| to_texts(cx, &a[0]).and_then(|texts| text_list(cx, texts))),
    function("sortAlpha", "a", |cx, a| {
        let mut texts = if a[0].is_nil() { vec![Str::new("<nil>")] } else { to_texts(cx, &a[0])? };
        cx.budget.work(texts.iter().map(|text| 4 + text.len() / 16).sum())?;
        texts.sort();
        text_list(cx, texts)
    }),
    function("join", "sa", |cx, a| {
        let texts = to_texts(cx, &a[1])?;
        join(cx, texts.iter().map(|text| &**text), a[0].bytes())
    }),
    function("trim", "s", |cx, a| part(cx, &a[0], trim(a[0].bytes(), char::is_whitespace))),
    function("trimAll trimall", "ss", |cx, a| {
        let cut = a[0].lossy();
        cx.budget.scan(a[1].bytes().len().saturating_mul(1 + cut.len() / 4))?;
        part(cx, &a[1], trim(a[1].bytes(), |rune| cut.contains(rune)))
    }),
    function("trimPrefix", "ss", |cx, a| {
        part(cx, &a[1], a[1].bytes().strip_prefix(a[0].bytes()).unwrap_or(a[1].bytes()))
    }),
    function("trimSuffix", "ss", |cx, a| {
        part(cx, &a[1], a[1].bytes().strip_suffix(a[0].bytes()).unwrap_or(a[1].bytes()))
    }),
    function("contains", "ss", |_, a| Ok(Value::Bool(memmem::find(a[1].bytes(), a[0].bytes()).is_some()))),
    function("hasPrefix", "ss", |_, a| Ok(Value::Bool(a[1].bytes().starts_with(a[0].bytes())))),
    function("hasSuffix", "ss", |_, a| Ok(Value::Bool(a[1].bytes().ends_with(a[0].bytes())))),
    function("trunc", "is", |cx, a| {
        let text = a[1].bytes();
        let kept = a[0].whole().unsigned_abs().min(text.len() as u64) as usize;
        part(cx, &a[1], if a[0].whole() < 0 { &text[text.len() - kept..] } else { &text[..kept] })
    }),
    function("substr", "iis", |cx, a| {
        let (text, start, end) = (a[2].bytes(), usize::try_from(a[0].whole()), usize::try_from(a[1].whole()));
        let found = match start {
            Ok(start) => text.get(start..end.unwrap_or(usize::MAX).min(text.len())),
            Err(_) => end.ok().and_then(|end| text.get(..end)),
        };
        part(cx, &a[2], found.ok_or_else(|| Fault::new("slice bounds out of range"))?)
    }),
    function("abbrev", "is", |cx, a| cx.text(abbreviate(a[1].bytes(), 0, a[0].whole()))),
    function("abbrevboth", "iis", |cx, a| cx.text(abbreviate(a[2].bytes(), a[0].whole(), a[1].whole()))),
    function("repeat", "is", |cx, a| {
        let count = count(&a[0])?;
        cx.pay_for_text(count.saturating_mul(a[1].bytes().len()))?;
        Ok(Value::text(a[1].bytes().repeat(count)))
    }),
    function("indent", "is", |cx, a| indent(cx, b"", count(&a[0])?, a[1].bytes())),
    function("nindent", "is", |cx, a| indent(cx, b"\n", count(&a[0])?, a[1].bytes())),
    function("replace", "sss", |cx, a| {
        let (old, text) = (a[0].bytes(), a[2].bytes());
        // An empty text is also found before the first character and after the last.
        let edge = || old.is_empty().then_some(&[][..]).into_iter();
        join(cx, edge().chain(split(text, old, usize::MAX)).chain(edge()), a[1].bytes())
    }),
    function("plural", "ssi", |_, a| Ok(a[usize::from(a[2].whole() != 1)].clone())),
    function("cat", "a*", |cx, a| spaced(cx, a, |cx, out, value| display(out, value, &mut cx.budget))),
    function("quote", "a*", |cx, a| {
        spaced(cx, a, |cx, out, value| {
            let text = to_text(value, &mut cx.budget)?;
            cx.budget.escape(&text).map(|()| quote(out, &text, b'"', Alphabet::Unicode))
        })
    }),
    function("squote", "a*", |cx, a| {
        spaced(cx, a, |cx, out, value| {
            out.push(b'\'');
            display(out, value, &mut cx.budget).map(|()| out.push(b'\''))
        })
    }),
    function("splitList", "ss", |cx, a| {
        Ok(Value::list(ListType::Strings, cx.texts(split(a[1].bytes(), a[0].bytes(), usize::MAX))?))
    }),
    function("split", "ss", |cx, a| numbered_parts(cx, a[1].bytes(), a[0].bytes(), -1)),
    function("splitn", "sis", |cx, a| numbered_parts(cx, a[2].bytes(), a[0].bytes(), a[1].whole())),
    function("wrap", "is", |cx, a| join(cx, wrapped(a[1].bytes(), a[0].whole(), LongWords::Kept), b"\n")),
    function("wrapWith", "iss", |cx, a| {
        let separator = if a[1].is_true() { a[1].bytes() } else { b"\n" };
        join(cx, wrapped(a[2].bytes(), a[0].whole(), LongWords::Broken), separator)
    }),
];

fn count(argument: &Value) -> Result<usize> {
    argument.whole().try_into().map_err(|_| Fault::new("the count is negative"))
}

/// A part of a text, which needs no copy if it is all of it.
fn part(context: &mut Context, whole: &Value, part: &[u8]) -> Result<Value> {
    context.budget.work((whole.bytes().len() - part.len()) / 4)?;
    if part.len() == whole.bytes().len() { Ok(whole.clone()) } else { context.text(part) }
}

fn to_texts(context: &mut Context, value: &Value) -> Result<Vec<Str>> {
    let items = if let Value::List(list) = value { list } else { std::slice::from_ref(value) };
    context.budget.work(items.len())?;
    items.iter().filter(|item| !item.is_nil()).map(|item| to_text(item, &mut context.budget)).collect()
}

fn text_list(context: &mut Context, texts: Vec<Str>) -> Result<Value> {
    context.list(ListType::Strings, texts.into_iter().map(Value::Str).collect())
}

fn join<'t>(context: &mut Context, parts: impl Iterator<Item = &'t [u8]>, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::new();
    for (index, part) in parts.enumerate() {
        context.budget.work(1)?;
        out.extend_from_slice(if index > 0 { separator } else { b"" });
        out.extend_from_slice(part);
        context.budget.allow_text(out.len())?;
    }
    context.text(out)
}

/// Each value but nil, with spaces between them.
fn spaced(
    context: &mut Context,
    values: &[Value],
    write: fn(&mut Context, &mut Vec<u8>, &Value) -> Result<()>,
) -> Result<Value> {
    let mut out = Vec::with_capacity(64);
    for (index, value) in values.iter().filter(|value| !value.is_nil()).enumerate() {
        out.extend((index > 0).then_some(b' '));
        write(context, &mut out, value)?;
        context.budget.allow_text(out.len())?;
    }
    context.text(out)
}

fn indent(context: &mut Context, start: &[u8], spaces: usize, text: &[u8]) -> Result<Value> {
    let lines = memchr_iter(b'\n', text).count() + 1;
    let length = lines.saturating_mul(spaces).saturating_add(start.len() + text.len());
    context.budget.work(lines / 4)?;
    context.pay_for_text(length)?;
    let (mut out, mut line_start) = (Vec::with_capacity(length), 0);
    out.extend_from_slice(start);
    for line_end in memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
        out.resize(out.len() + spaces, b' ');
        out.extend_from_slice(&text[line_start..line_end]);
        line_start = line_end;
    }
    Ok(Value::text(out))
}

/// Under the keys `_0`, `_1` and so on.
fn numbered_parts(context: &mut Context, text: &[u8], separator: &[u8], limit: i64) -> Result<Value> {
    let parts = context.texts(split(text, separator, limit.try_into().unwrap_or(usize::MAX)))?;
    context.budget.work(8 * parts.len())?;
    let entries = parts.into_iter().enumerate().map(|(index, part)| (Str::new(format!("_{index}")), part));
    context.map(MapType::Strings, entries.collect())
}

/// At most `width` bytes that show the one at `offset`, with `...` for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    let length = text.len() as i64;
    if width < 4 || (offset > 0 && width < 7) || length <= width {
        return text.into();
    }
    let (offset, room) = (offset.min(length - (width - 3)), width as usize - 3);
    match offset {
        ..=4 => [&text[..room], b"..."].concat(),
        _ if offset + width - 3 < length => [b"...", &abbreviate(&text[offset as usize..], 0, width - 3)[..]].concat(),
        _ => [b"...", &text[text.len() - room..]].concat(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LongWords {
    Kept,
    Broken,
}

fn wrapped(text: &[u8], width: i64, long_words: LongWords) -> impl Iterator<Item = &[u8]> {
    let (width, mut rest) = (width.max(1) as usize, Some(text));
    std::iter::from_fn(move || {
        let mut text = rest.take()?;
        while text.len() > width && text[0] == b' ' {
            text = &text[1..];
        }
        if text.len() <= width {
            return Some(text);
        }
        let (end, gap) = match memchr::memrchr(b' ', &text[..=width]) {
            Some(space) => (space, 1),
            None if long_words == LongWords::Broken => (width, 0),
            None => (memchr::memchr(b' ', text).unwrap_or(text.len()), 1),
        };
        rest = text.get(end + gap..);
        Some(&text[..end])
    })
}
