//! Rewriting a CEL rule to stand on the spec, and to read effective values.

use std::sync::LazyLock;

use regex::Regex;

use super::cel::escape;
use super::effective::{Effective, Root, Source, Sources, literal};
use super::path::SpecPath;

/// How many copies of a rule its lists and maps may call for.
const MAX_CASES: usize = 81;

/// Why a rule cannot be rewritten.
pub(super) enum Obstacle {
    /// It reads this map as one value, which differs with the names that are used in it.
    WholeMap(SpecPath),
    /// It reaches this field by `.?`.
    Optional(SpecPath),
    TooManyCases(SpecPath),
}

enum Piece {
    Text(String),
    Read(Read),
}

/// A value that can have several sources.
struct Read {
    root: Root,
    path: SpecPath,
    /// Whether the rule takes it as it is, and not a member or a method of it.
    is_whole: bool,
}

pub(super) struct Rewritten {
    pub rule: String,
    /// Whether it reads anything that a rename affects.
    pub is_affected: bool,
    /// Whether it reads `oldSelf`.
    pub is_transition: bool,
}

/// A rule of the field at `base`, as a rule of the spec.
pub(super) fn rewrite(rule: &str, base: &SpecPath, spec: Effective) -> Result<Rewritten, Obstacle> {
    // Strings, comments and other selections are matched only so that a `self` in them is passed over.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r#"\b[rR](?:"""(?s:.*?)"""|'''(?s:.*?)'''|"[^"]*"|'[^']*')"#;
        let text = r#""""(?s:\\.|.)*?"""|'''(?s:\\.|.)*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#;
        let read = r"(?<has>\bhas\s*\(\s*)?\b(?<root>self|oldSelf)\b(?<keys>(?:\s*\.\??\s*\w+)*)";
        Regex::new(&format!(r"{raw}|{text}|(?<comment>//.*)|\.\??\s*\w+|{read}")).expect("the pattern is valid")
    });
    let (mut pieces, mut done, mut is_affected, mut is_transition) = (Vec::new(), 0, false, false);
    for token in TOKEN.captures_iter(rule) {
        let whole = token.get_match();
        let Some(keys) = token.name("keys") else {
            if token.name("comment").is_some() {
                pieces.push(Piece::Text(rule[done..whole.start()].into()));
                done = whole.end();
            }
            continue;
        };
        let root = if &token["root"] == "self" { Root::New } else { Root::Old };
        let (path, length) = declared(keys.as_str(), &rule[keys.end()..], base, spec);
        let (selected, end) = (&keys.as_str()[..length], keys.start() + length);
        let (has, after) = (token.name("has").map_or("", |has| has.as_str()), rule[end..].trim_start());
        let is_test = !has.is_empty() && after.starts_with(')');
        pieces.push(Piece::Text(rule[done..whole.start()].into()));
        is_transition |= root == Root::Old;
        done = end;
        if !is_test && spec.holds_rename(&path) {
            return Err(Obstacle::WholeMap(path));
        }
        if !spec.differs_at(&path) {
            pieces.push(Piece::Text(format!("{has}{}{selected}", root.read(base))));
            continue;
        }
        is_affected = true;
        if selected.contains('?') {
            return Err(Obstacle::Optional(path));
        } else if is_test {
            pieces.push(Piece::Text(spec.has(root, &path)));
            done = rule.len() - after.len() + 1;
        } else {
            let is_whole = !after.starts_with(['.', '[']);
            pieces.extend([Piece::Text(has.into()), Piece::Read(Read { root, path, is_whole })]);
        }
    }
    pieces.push(Piece::Text(rule[done..].into()));
    let cases = cases(&pieces, spec)?;
    Ok(Rewritten { rule: expand(&pieces, &cases, &[], spec), is_affected, is_transition })
}

/// The declared field that selections such as `.a.b.size` lead to, and how much of their text names it.
fn declared(keys: &str, after: &str, base: &SpecPath, spec: Effective) -> (SpecPath, usize) {
    let (mut path, mut length) = (base.clone(), 0);
    for (at, _) in keys.match_indices('.') {
        let end = keys[at + 1..].find('.').map_or(keys.len(), |next| at + 1 + next);
        let word = keys[at + 1..end].trim_start_matches('?').trim();
        let is_method = end == keys.len() && after.trim_start().starts_with('(');
        let fields = path.schema(spec.written).and_then(|schema| schema["properties"].as_object());
        let is_named = |key: &&String| *key == word || escape(key).is_some_and(|escaped| escaped == word);
        let Some(key) = fields.and_then(|fields| fields.keys().find(is_named)).filter(|_| !is_method) else { break };
        (path, length) = (path.child(key), end);
    }
    (path, length)
}

/// A list or map has another type under each name, and the server cannot estimate the cost of one whose type it does
/// not know. So the whole rule is repeated for each source of these, where a scalar is chosen in place.
fn cases(pieces: &[Piece], spec: Effective) -> Result<Vec<(Root, Sources)>, Obstacle> {
    let (mut cases, mut count) = (Vec::<(Root, Sources)>::new(), 1);
    for piece in pieces {
        let Piece::Read(Read { root, path, .. }) = piece else { continue };
        let sources = spec.sources(*root, path);
        if !is_scalar(path, spec) && !cases.iter().any(|(of, known)| of == root && known.field == sources.field) {
            count *= sources.others.len() + 1;
            if count > MAX_CASES {
                return Err(Obstacle::TooManyCases(sources.field));
            }
            cases.push((*root, sources));
        }
    }
    Ok(cases)
}

fn is_scalar(path: &SpecPath, spec: Effective) -> bool {
    path.schema(spec.written).is_some_and(|schema| schema["type"] != "array" && schema["type"] != "object")
}

/// The rule for each choice among the `cases` that are left after those that are `chosen`.
fn expand(pieces: &[Piece], cases: &[(Root, Sources)], chosen: &[Source], spec: Effective) -> String {
    if let Some((_, sources)) = cases.get(chosen.len()) {
        return sources.choose(|source| expand(pieces, cases, &[chosen, std::slice::from_ref(source)].concat(), spec));
    }
    let text = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Read(read) => {
            let sources = spec.sources(read.root, &read.path);
            let value = |source: &Source| value(read, &sources.field, source, spec);
            match cases.iter().position(|(root, known)| *root == read.root && known.field == sources.field) {
                Some(case) => value(&chosen[case]),
                None => sources.choose(value),
            }
        }
    });
    format!("({})", text.collect::<String>().trim())
}

/// What a read gives when the `field` that it is in has this source.
fn value(read: &Read, field: &SpecPath, source: &Source, spec: Effective) -> String {
    let (inner, schema) = (read.path.below(field), read.path.schema(spec.written).unwrap_or_default());
    let text = match source {
        Source::Stored(at) => read.root.read(&at.join(&inner.0)),
        // What the default lacks is read where it is not, and so fails as it would have.
        Source::Default(default) => match inner.get(default).map(|value| literal(value, schema)) {
            Some(text) if schema["type"].is_null() => format!("dyn({text})"),
            Some(text) => format!("({text})"),
            None => read.root.read(&read.path),
        },
    };
    // So that it can be compared with the new value, which may be under another name.
    let is_retyped = read.root == Root::Old && read.is_whole && has_fields(schema);
    if is_retyped { format!("dyn({text})") } else { text }
}

fn has_fields(schema: &serde_json::Value) -> bool {
    schema.get("items").or(schema.get("additionalProperties")).map_or(schema["type"] == "object", has_fields)
}
