//! A file's text, and places in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The largest rule file: all that a ConfigMap can hold.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// A file's text, with `\n` line ends and no byte order mark.
#[derive(Debug, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Arc<Source> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Arc::new(Source { path: path.into(), text })
    }
}

/// A stretch of a source.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    start: u32,
    end: u32,
}

impl Place {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Place {
        let start = source.text.floor_char_boundary(range.start);
        let end = source.text.floor_char_boundary(range.end).max(start);
        Place { source: source.clone(), start: start as u32, end: end as u32 }
    }

    /// A file as a whole, for one that has no text to point at.
    pub fn file(path: &Path) -> Place {
        Place::new(&Source::new(path, ""), 0..0)
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    /// The first place of `word` inside this one. Escapes and folding can hide it; then this place stands in.
    pub fn find(&self, word: &str) -> Place {
        let text = self.text();
        let joins = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let whole =
            |at: &usize| !joins(text[..*at].chars().next_back()) && !joins(text[at + word.len()..].chars().next());
        match text.match_indices(word).map(|(at, _)| at).find(whole).or_else(|| text.find(word)) {
            Some(at) => Place::new(&self.source, self.start as usize + at..self.start as usize + at + word.len()),
            None => self.clone(),
        }
    }

    /// The line and column, counted from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.start as usize];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }

    /// The file's name and the line. Unlike the full path, it is the same wherever the rules are mounted.
    pub fn brief(&self) -> String {
        let name = self.source.path.file_name().unwrap_or_default();
        format!("{}:{}", name.to_string_lossy(), self.position().0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.source.text.is_empty() {
            return write!(f, "{}", self.source.path.display());
        }
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.source.path.display())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
