//! Text to nodes, within limits, with errors that say how to mend the line.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned};

use super::{Content, Diagnostic, Entry, MAX_FILE_BYTES, Node, Place, Source};

const MAX_DEPTH: usize = 64;
/// Values that aliases may add to a file.
const MAX_ALIASED: usize = 100_000;

/// The documents of a file, without the empty ones.
pub fn read(source: &Arc<Source>) -> Result<Vec<Node>, Diagnostic> {
    documents(source, DuplicateKeyPolicy::Error)
}

fn documents(source: &Arc<Source>, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Node>, Diagnostic> {
    // What is written out costs no more than the text itself; only aliases can multiply it.
    let most = source.text.len() + MAX_ALIASED;
    let options = serde_saphyr::options! {
        duplicate_keys: duplicate_keys,
        legacy_octal_numbers: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
        reject_unsupported_tags: true,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: most,
            max_events: 4 * most,
            max_documents: most,
            max_total_scalar_bytes: 2 * source.text.len() + MAX_FILE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED },
    };
    let documents: Vec<Spanned<Raw>> =
        serde_saphyr::from_multiple_with_options(&source.text, options).map_err(|error| explain(source, &error))?;
    let nodes: Result<Vec<Node>, _> = documents.into_iter().map(|raw| node(source, raw)).collect();
    Ok(nodes?.into_iter().filter(|node| !node.is_null()).collect())
}

/// The Kubernetes objects of a file; a `List` gives its items.
pub fn read_objects(source: &Arc<Source>) -> Result<Vec<Node>, Diagnostic> {
    objects(read(source)?)
}

/// The same, with an entry for each time that a key is written. kubectl takes the last.
pub(crate) fn read_objects_with_repeats(source: &Arc<Source>) -> Result<Vec<Node>, Diagnostic> {
    objects(documents(source, DuplicateKeyPolicy::PassThrough)?)
}

fn objects(documents: Vec<Node>) -> Result<Vec<Node>, Diagnostic> {
    let mut objects = Vec::new();
    for document in documents {
        let is_list = document.get("kind").and_then(Node::as_str).is_some_and(|kind| kind.ends_with("List"));
        match document.get("items") {
            Some(items) if is_list => objects.extend_from_slice(items.list()?),
            _ => objects.push(document),
        }
    }
    for object in &objects {
        for key in ["apiVersion", "kind"] {
            let missing = || {
                Diagnostic::error(&object.place, format!("this document has no `{key}`"))
                    .help("a Kubernetes object has `apiVersion`, `kind` and `metadata.name`")
            };
            object.get(key).filter(|value| !value.is_null()).ok_or_else(missing)?.string()?;
        }
    }
    Ok(objects)
}

enum Raw {
    Scalar(Value),
    NonFinite,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

fn place(source: &Arc<Source>, location: Location) -> Place {
    let span = location.span();
    let start = span.byte_offset().map_or_else(
        || source.text.char_indices().nth(span.offset() as usize).map_or(source.text.len(), |(at, _)| at),
        |offset| offset as usize,
    );
    Place::new(source, start..start + span.byte_len().unwrap_or(0) as usize)
}

fn node(source: &Arc<Source>, raw: Spanned<Raw>) -> Result<Node, Diagnostic> {
    let at = place(source, raw.defined);
    let content = match raw.value {
        Raw::Scalar(value) => Content::Scalar(value),
        // kubectl takes what overflows a float for text, and so writes a hash such as `4345521e70094708` unquoted.
        Raw::NonFinite if at.text().ends_with(|last: char| last.is_ascii_digit()) => Content::Scalar(at.text().into()),
        Raw::NonFinite => {
            return Err(Diagnostic::error(&at, "a number must be finite").help("put it in quotes to make it text"));
        }
        Raw::List(items) => Content::List(items.into_iter().map(|item| node(source, item)).collect::<Result<_, _>>()?),
        Raw::Map(pairs) => {
            let entries = pairs.into_iter().map(|(key, value)| {
                let place = place(source, key.defined);
                let key = match key.value {
                    Raw::Scalar(Value::String(text)) => text,
                    // A key is always text: `on`, `y` and `8080` stay as written.
                    Raw::Scalar(_) | Raw::NonFinite => place.text().to_owned(),
                    _ => return Err(with_cure(&at, "a key must be text")),
                };
                Ok(Entry { key, place, value: node(source, value)? })
            });
            Content::Map(entries.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { place: at, content })
}

fn explain(source: &Arc<Source>, error: &serde_saphyr::Error) -> Diagnostic {
    let at = error.location().map_or_else(|| Place::new(source, 0..0), |location| place(source, location));
    let text = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let text = text.lines().next().unwrap_or_default();
    let text = text.split(" at line ").next().unwrap_or(text);
    if error.budget_breach().is_some() || ["limit", "too large"].iter().any(|sign| text.contains(sign)) {
        return Diagnostic::error(&at, format!("the YAML is past a limit: {text}")).help(format!(
            "nest at most {MAX_DEPTH} deep, and let aliases add at most {MAX_ALIASED} values and 1 MiB"
        ));
    }
    with_cure(&at, &format!("invalid YAML: {text}"))
}

/// Looks at the line, and the one before, for the slips that usually lie behind a syntax error.
fn with_cure(at: &Place, message: &str) -> Diagnostic {
    let text = &at.source.text;
    let line_start = |before: usize| text[..before].rfind('\n').map_or(0, |newline| newline + 1);
    let this = line_start(at.range().start);
    let previous = text[..this].strip_suffix('\n').map(|before| line_start(before.len()));
    // A tab at the start of a line is reported at the end of the value before it.
    let next = text[this..].find('\n').map(|end| this + end + 1).filter(|_| message.ends_with("a tab"));
    for start in next.into_iter().chain([this]).chain(previous) {
        let line = text[start..].lines().next().unwrap_or_default();
        let here = Place::new(&at.source, start..start + line.len());
        if line.trim_start().starts_with("{%") {
            return Diagnostic::error(&here.find(line.trim()), "a Jinja block cannot stand between YAML lines").help(
                "the file is read as YAML first: put `$if: condition` or `$for: item in list` in the map itself",
            );
        }
        if line.starts_with("```") {
            return Diagnostic::error(&here, "this is a Markdown fence, not YAML").help("remove both fence lines");
        }
        if line.contains(":\u{a0}") {
            return Diagnostic::error(&here.find(":\u{a0}"), "a no-break space follows this colon")
                .help("type a plain space in its place");
        }
        if let Some(template) = unquoted_template(line) {
            return Diagnostic::error(&here.find(template), "a value that starts with `{{` must be quoted")
                .help(format!("write \"{}\"", template.replace('"', "'")));
        }
        if line[..line.len() - line.trim_start().len()].contains(['\t', '\u{a0}']) {
            return Diagnostic::error(&here, "this line is indented with a tab or a no-break space")
                .help("indent with plain spaces");
        }
    }
    let cure =
        if message.contains("duplicate") { "write each key once" } else { "check this line's indentation and quotes" };
    Diagnostic::error(at, message).help(cure)
}

fn unquoted_template(line: &str) -> Option<&str> {
    let start = line.match_indices("{{").map(|(at, _)| at).find(|&at| {
        let before = line[..at].trim_end();
        let unquoted = ['"', '\''].iter().all(|quote| before.matches(*quote).count() % 2 == 0);
        unquoted && (before.is_empty() || before.ends_with([':', '-', '[', ',']))
    })?;
    let rest = line[start..].split(" #").next().unwrap_or_default().trim_end();
    let in_flow = line[..start].contains(['{', '[']);
    Some(if in_flow { rest.find("}}").map_or(rest, |end| &rest[..end + 2]) } else { rest })
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Raw, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Scalar(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Raw, E> {
        // The API server cannot tell `2.0` from `2`, so templates must not either.
        if value.fract() == 0.0 && value.abs() < 2f64.powi(53) {
            return self.visit_i64(value as i64);
        }
        Ok(serde_json::Number::from_f64(value).map_or(Raw::NonFinite, |number| Raw::Scalar(number.into())))
    }

    fn visit_str<E>(self, value: &str) -> Result<Raw, E> {
        Ok(Raw::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
