//! `regex_replace`, `regex_findall` and `is matching`, and what they are charged.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use minijinja::{Error, State, Value};
use parking_lot::Mutex;

use super::data::{invalid, is_none, to_text};
use super::pattern::{self, Part, Pattern};
use super::weigh::charge;
use crate::gotemplate::re2::{self, Fault, Size, Translation};

const MAX_LENGTH: usize = 4096;
const MAX_CACHED: usize = 128;
/// What the cached patterns may have cost together, which stands for their memory.
const MAX_CACHED_FUEL: u64 = 250_000;

/// The patterns that this run has paid for. It pays whether or not they were cached, so that fuel is the same anywhere.
#[derive(Default)]
struct Paid(HashMap<String, Arc<Pattern>>);

fn translate(text: &str) -> Result<Translation, Fault> {
    if text.len() > MAX_LENGTH { Err("it is past the limit of 4096 bytes") } else { re2::translate(text) }
}

/// The pattern as a template's filters would take it.
pub(super) fn check(text: &str) -> Result<Pattern, Fault> {
    Pattern::compile(translate(text)?)
}

fn fuel_to_compile(text: &str, size: Size) -> u64 {
    200 + text.len() as u64 + 8 * size.atoms + 1000 * size.unicode_classes
}

fn compiled(state: &mut State, filter: &str, pattern: &Value) -> Result<Arc<Pattern>, Error> {
    static CACHE: LazyLock<Mutex<HashMap<String, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
    let text = pattern.as_str().ok_or_else(|| invalid(format!("{filter}: the pattern must be text")))?;
    if let Some(paid) = state.get_extension::<Paid>().and_then(|paid| paid.0.get(text)) {
        return Ok(paid.clone());
    }
    let refused = |fault| invalid(format!("{filter}: the pattern is not valid: {fault}"));
    let cached = CACHE.lock().get(text).cloned();
    let pattern = match cached {
        Some(pattern) => charge(state, fuel_to_compile(text, pattern.size)).map(|()| pattern)?,
        None => {
            let translation = translate(text).map_err(refused)?;
            charge(state, fuel_to_compile(text, translation.size))?;
            let pattern = Arc::new(Pattern::compile(translation).map_err(refused)?);
            let mut cache = CACHE.lock();
            let held: u64 = cache.iter().map(|(text, pattern)| fuel_to_compile(text, pattern.size)).sum();
            if cache.len() >= MAX_CACHED || held > MAX_CACHED_FUEL {
                cache.clear();
            }
            cache.insert(text.into(), pattern.clone());
            pattern
        }
    };
    state.get_or_insert_extension_with(Paid::default).0.insert(text.into(), pattern.clone());
    Ok(pattern)
}

/// The text to search, paid for at the worst: every atom tried at every byte.
fn subject(state: &State, value: &Value, pattern: &Pattern) -> Result<Option<String>, Error> {
    if is_none(value) {
        return Ok(None);
    }
    let text = to_text(value)?;
    charge(state, text.len() as u64 * (1 + pattern.size.atoms) / 64)?;
    Ok(Some(text))
}

/// A search may look far past the match that it settles on, and the next one reads all that again.
fn charge_match(state: &State, pattern: &Pattern, bytes_left: usize) -> Result<(), Error> {
    let atoms = pattern.size.atoms;
    let read_again = if pattern.is_unbounded { bytes_left as u64 } else { atoms.min(bytes_left as u64) };
    charge(state, 2 + read_again * atoms / 2048)
}

pub(super) fn is_matching(state: &mut State, value: &Value, pattern: &Value) -> Result<bool, Error> {
    let pattern = compiled(state, "matching", pattern)?;
    Ok(subject(state, value, &pattern)?.is_some_and(|text| pattern.is_match(&text)))
}

pub(super) fn find_all(state: &mut State, value: &Value, pattern: &Value) -> Result<Value, Error> {
    let pattern = compiled(state, "regex_findall", pattern)?;
    let Some(text) = subject(state, value, &pattern)? else { return Ok(Value::UNDEFINED) };
    let found = pattern.regex.find_iter(&text).map(|found| {
        charge_match(state, &pattern, text.len() - found.end())?;
        Ok(Value::from(found.as_str()))
    });
    found.collect::<Result<Vec<_>, _>>().map(Value::from)
}

pub(super) fn replace(state: &mut State, value: &Value, pattern: &Value, with: &Value) -> Result<Value, Error> {
    let pattern = compiled(state, "regex_replace", pattern)?;
    let Some(text) = subject(state, value, &pattern)? else { return Ok(Value::UNDEFINED) };
    let with = to_text(with)?;
    let parts = pattern::parts(&with);
    // A search that notes groups carries their places along.
    let group_count = pattern.regex.captures_len() as u64;
    charge(state, group_count * (parts.len() as u64 + text.len() as u64 * pattern.size.atoms / 64) / 16)?;
    let groups = |part: &Part| if let Part::Group(name) = part { pattern.groups(name) } else { Vec::new() };
    let parts: Vec<_> = parts.iter().map(|part| (part, groups(part))).collect();

    let (mut result, mut copied) = (String::new(), 0);
    for captures in pattern.regex.captures_iter(&text) {
        let whole = captures.get_match();
        charge_match(state, &pattern, text.len() - whole.end())?;
        result += &text[copied..whole.start()];
        copied = whole.end();
        for (part, groups) in &parts {
            let piece = if let Part::Text(text) = part { text } else { pattern::captured(&captures, groups) };
            charge(state, 1 + (piece.len() + groups.len()) as u64 / 64)?;
            result += piece;
        }
    }
    Ok((result + &text[copied..]).into())
}
