//! Mistakes in files, shown as a compiler would show them.

use std::collections::HashMap;
use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::Place;

/// The errors, and the warnings, that are kept for one file. Showing each one reads the whole file.
const MAX_SHOWN: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    /// The cure.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(place: &Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, place: place.clone(), message: message.into(), help: None }
    }

    pub fn warning(place: &Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(place, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// As `check` and `test` print it for other programs.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let Diagnostic { severity, place, message, help } = self;
        let end = Place::new(&place.source, place.range().end..place.range().end);
        let [(line, column), (end_line, end_column)] = [place.position(), end.position()];
        serde_json::json!({
            "severity": severity, "message": message, "help": help, "file": place.source.path.to_string_lossy(),
            "line": line, "column": column, "endLine": end_line, "endColumn": end_column,
        })
    }

    /// The message with its source line, in ANSI colours if `styled`.
    pub fn render(&self, styled: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let source = &self.place.source;
        let path = source.path.to_string_lossy();
        let mut group = Group::with_title(level.primary_title(&self.message));
        if source.text.is_empty() {
            group = group.element(Origin::path(path));
        } else {
            let start = self.place.range().start;
            let first_line = self.place.text().lines().next().unwrap_or_default();
            let mark = AnnotationKind::Primary.span(start..start + first_line.len());
            group = group.element(Snippet::source(&source.text).path(path).annotation(mark));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        if styled { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// One line, for logs and Events.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Everything found so far, so that one run reports every mistake.
#[derive(Debug, Default, Clone)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn extend(&mut self, more: Diagnostics) {
        self.0.extend(more.0);
    }

    /// Keeps the error of `result` and gives its value.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|diagnostic| diagnostic.is_error()).count()
    }

    /// In file order, each once: an alias or a library can lead to the same mistake many times.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        let key = |d: &Diagnostic| (d.place.source.path.clone(), d.place.range().start, d.message.clone());
        self.0.sort_by_cached_key(key);
        self.0.dedup_by_key(|d| key(d));
        let mut counts = HashMap::new();
        self.0.retain(|d| {
            let count = counts.entry((d.place.source.path.clone(), d.is_error())).or_insert(0);
            *count += 1;
            *count <= MAX_SHOWN
        });
        self.0
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    let allowed = if word.len() <= 4 { 1 } else { 2 };
    // The distance costs the product of the lengths.
    let may_be_near = |(folded, _): &(String, _)| folded.len().abs_diff(word.len()) <= 4 * allowed && word.len() <= 253;
    let near = known.into_iter().map(|candidate| (fold(candidate), candidate)).filter(may_be_near);
    let scored = near.map(|(folded, candidate)| (strsim::damerau_levenshtein(&word, &folded), candidate));
    scored.filter(|(distance, _)| *distance <= allowed).min().map(|(_, candidate)| candidate)
}

/// The help for an unknown word: the nearest known one, else what is known.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(word, known.iter().copied()) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None if known.is_empty() => "none is declared; declare it first".into(),
        None if known.len() > LISTED => {
            format!("known are {}, and {} more", known[..LISTED].join(", "), known.len() - LISTED)
        }
        None => format!("known are {}", known.join(", ")),
    }
}
