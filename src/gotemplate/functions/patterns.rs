//! Regular expressions, each charged for what it could cost at worst.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::bytes::{CaptureLocations, Regex, RegexBuilder};

use super::function::{Argument, Function, function};
use crate::gotemplate::budget::{Budget, MAX_TEXT, exceeded};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::re2::{self, Size};
use crate::gotemplate::text::{Str, runes};
use crate::gotemplate::value::{ListType, Value};

const MAX_LENGTH: usize = 4096;
const MAX_CACHED: usize = 64;
/// What a cached pattern may have cost, which stands for its memory.
const MAX_CACHED_STEPS: usize = 30_000;
/// The automaton of a pattern up to this size fits its cache, and reads each byte in one step.
const SMALL_ATOMS: usize = 10;

pub const FUNCTIONS: &[Function] = &[
    function("regexMatch", "ss", |cx, a| is_match(cx, a).or_else(|fault| fault.forgive().map(|_| Value::Bool(false)))),
    function("mustRegexMatch", "ss", is_match),
    function("regexFind mustRegexFind", "ss", |cx, a| {
        let found = find_all(cx, a, 1)?;
        cx.text(&a[1].bytes()[found.first().cloned().unwrap_or_default()])
    }),
    function("regexFindAll mustRegexFindAll", "ssi", |cx, a| {
        let found = find_all(cx, a, limit(&a[2]))?;
        let of = if found.is_empty() { ListType::NilStrings } else { ListType::Strings };
        Ok(Value::list(of, cx.texts(found.into_iter().map(|range| &a[1].bytes()[range]))?))
    }),
    function("regexReplaceAll mustRegexReplaceAll", "sss", |cx, a| replace(cx, a, Pattern::expand)),
    function("regexReplaceAllLiteral mustRegexReplaceAllLiteral", "sss", |cx, a| {
        replace(cx, a, |_, replacement, _, _, out| out.extend_from_slice(replacement))
    }),
    function("regexSplit mustRegexSplit", "ssi", split),
    function("regexQuoteMeta", "s", |cx, a| {
        let escaped = |byte: &u8| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
        cx.budget.work(a[0].bytes().len() / 4)?;
        cx.text(Vec::from_iter(a[0].bytes().iter().flat_map(escaped)))
    }),
];

struct Pattern {
    regex: Regex,
    names: Vec<String>,
    atoms: usize,
    is_unbounded: bool,
    /// Whether it has alternatives or repeats a group, so that one way may read far and fail after another has matched.
    has_choices: bool,
    steps_to_compile: usize,
}

fn steps_to_compile(translated: &str, size: Size) -> usize {
    // To ignore case in a class, the compiler visits each of its characters.
    let is_wide = |class: &str| {
        class.contains("[^")
            || class.contains(":^")
            || class.contains(r"\p")
            || class.split(r"\x{").any(|code| code.find('}') > Some(3))
    };
    let classes = translated.split("(?i:[").skip(1).filter_map(|rest| rest.split(')').next());
    let wide = classes.filter(|class| is_wide(class)).count() as u64;
    (2000 + 100 * size.atoms + 20_000 * size.unicode_classes + 200_000 * wide) as usize
}

/// What a render pays does not depend on what was cached, so that its budget goes as far anywhere.
fn compile(context: &mut Context, text: Str) -> Result<Arc<Pattern>> {
    static CACHE: LazyLock<Mutex<HashMap<Str, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
    if text.len() > MAX_LENGTH {
        return Err(exceeded("a regular expression is", MAX_LENGTH, "bytes"));
    }
    // A render with many patterns pushes its own out of the cache, so it pays at each use.
    let is_paid = !context.paid_patterns.insert(text.clone()) && context.paid_patterns.len() <= MAX_CACHED / 2;
    let mut pay = |steps| context.budget.work(if is_paid && steps <= MAX_CACHED_STEPS { 0 } else { steps });
    let cached = CACHE.lock().get(&text).cloned();
    if let Some(pattern) = cached {
        return pay(pattern.steps_to_compile).map(|()| pattern);
    }
    let re2::Translation { text: translated, names, size, is_unbounded } = match re2::translate(&text.lossy()) {
        Ok(translation) => translation,
        Err(reason) => {
            context.budget.work(100 * text.len())?;
            return Err(Fault::new(format!("the regular expression is not valid: {reason}")));
        }
    };
    let steps_to_compile = steps_to_compile(&translated, size) + 10 * text.len();
    pay(steps_to_compile)?;
    let regex = RegexBuilder::new(&translated).dfa_size_limit(256 << 10).build();
    let regex = regex.map_err(|_| exceeded("a compiled regular expression is", 10, "MiB"))?;
    let has_choices = translated.contains('|') || translated.contains("){");
    let pattern =
        Arc::new(Pattern { regex, names, atoms: size.atoms as usize, is_unbounded, has_choices, steps_to_compile });
    if steps_to_compile <= MAX_CACHED_STEPS {
        let mut cache = CACHE.lock();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(text, pattern.clone());
    }
    Ok(pattern)
}

fn limit(count: &Value) -> usize {
    count.whole().try_into().unwrap_or(usize::MAX)
}

impl Pattern {
    fn pay_for_pass(&self, budget: &mut Budget, length: usize) -> Result<()> {
        budget.work(10 + length.saturating_mul(self.atoms) / 8)
    }

    /// Gives each match to `found`, up to `limit`. As in Go, an empty match that touches the one before is skipped.
    fn each_match(
        &self,
        text: &[u8],
        limit: usize,
        budget: &mut Budget,
        mut found: impl FnMut(Range<usize>, &mut Budget) -> Result<()>,
    ) -> Result<()> {
        self.pay_for_pass(budget, text.len())?;
        let (mut at, mut previous_end, mut count) = (0, None, 0);
        while count < limit && at <= text.len() {
            let Some(next) = self.regex.find_at(text, at) else { break };
            at = next.end();
            // To be sure of one match, the engine may have read to the end of the text.
            let reach = if self.is_unbounded { text.len() - at } else { (4 * self.atoms).min(text.len() - at) };
            let is_slow = self.has_choices && self.atoms > SMALL_ATOMS;
            budget.work(4 + if is_slow { reach * self.atoms / 16 } else { reach / 64 })?;
            if next.is_empty() {
                at += runes(&text[at..]).next().map_or(1, |(bytes, _)| bytes.len());
            }
            if previous_end.replace(next.end()) != Some(next.end()) {
                found(next.range(), budget)?;
                count += 1;
            }
        }
        Ok(())
    }

    /// Writes a replacement with its `$1` and `${name}` filled in. It stops once the text is too long.
    fn expand(&self, mut replacement: &[u8], text: &[u8], start: usize, out: &mut Vec<u8>) {
        let mut groups: Option<CaptureLocations> = None;
        while let Some(at) = memchr::memchr(b'$', replacement) {
            out.extend_from_slice(&replacement[..at]);
            replacement = &replacement[at + 1..];
            let Some((name, rest)) = reference(replacement) else {
                out.push(b'$');
                replacement = replacement.strip_prefix(b"$").unwrap_or(replacement);
                continue;
            };
            replacement = rest;
            let groups = groups.get_or_insert_with(|| {
                let mut groups = self.regex.capture_locations();
                self.regex.captures_read_at(&mut groups, text, start);
                groups
            });
            let number = name.parse().ok().filter(|number: &usize| *number <= self.names.len());
            let named = (1..).zip(&self.names).filter(|(_, known)| *known == name).map(|(number, _)| number);
            let mut numbers = number.filter(|_| name == "0" || !name.starts_with('0')).into_iter().chain(named);
            if let Some((start, end)) = numbers.find_map(|number| groups.get(number)) {
                out.extend_from_slice(&text[start..end]);
            }
            if out.len() > MAX_TEXT {
                return;
            }
        }
        out.extend_from_slice(replacement);
    }
}

/// The name that follows a `$`, and the rest.
fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let inner = text.strip_prefix(b"{");
    let start = inner.unwrap_or(text);
    let (name, rest) = start.split_at(start.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count());
    let rest = if inner.is_some() { rest.strip_prefix(b"}")? } else { rest };
    Some((std::str::from_utf8(name).ok().filter(|name| !name.is_empty())?, rest))
}

fn is_match(context: &mut Context, arguments: &[Value]) -> Result<Value> {
    let (pattern, text) = (compile(context, arguments[0].string())?, arguments[1].bytes());
    pattern.pay_for_pass(&mut context.budget, text.len())?;
    Ok(Value::Bool(pattern.regex.is_match(text)))
}

fn find_all(context: &mut Context, arguments: &[Value], limit: usize) -> Result<Vec<Range<usize>>> {
    let (pattern, mut all) = (compile(context, arguments[0].string())?, Vec::new());
    pattern.each_match(arguments[1].bytes(), limit, &mut context.budget, |range, budget| {
        budget.allocate(size_of_val(&range)).map(|()| all.push(range))
    })?;
    Ok(all)
}

type Replacer = fn(&Pattern, &[u8], &[u8], usize, &mut Vec<u8>);

fn replace(context: &mut Context, arguments: &[Value], write: Replacer) -> Result<Value> {
    let (pattern, text, replacement) =
        (compile(context, arguments[0].string())?, arguments[1].bytes(), arguments[2].bytes());
    let (mut out, mut copied) = (Vec::new(), 0);
    pattern.each_match(text, usize::MAX, &mut context.budget, |range, budget| {
        budget.work(replacement.len() * (1 + pattern.names.len() / 16) / 4 + range.len() * pattern.names.len() / 4)?;
        out.extend_from_slice(&text[copied..range.start]);
        write(&pattern, replacement, text, range.start, &mut out);
        copied = range.end;
        budget.allow_text(out.len())
    })?;
    out.extend_from_slice(&text[copied..]);
    context.text(out)
}

fn split(context: &mut Context, arguments: &[Value]) -> Result<Value> {
    let (text, limit) = (arguments[1].bytes(), limit(&arguments[2]));
    let found = find_all(context, arguments, limit)?;
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for range in found {
        if parts.len() + 1 == limit {
            break;
        }
        end = range.start;
        parts.extend((range.end > 0).then(|| &text[start..end]));
        start = range.end;
    }
    if limit > 0 && (end != text.len() || (text.is_empty() && arguments[0].is_true())) {
        parts.push(&text[start..]);
    }
    let of = if limit == 0 { ListType::NilStrings } else { ListType::Strings };
    Ok(Value::list(of, context.texts(parts.into_iter())?))
}
