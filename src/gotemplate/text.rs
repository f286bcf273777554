//! Go's strings, which are bytes and need not be UTF-8.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use memchr::memmem;

const INLINE: usize = 22;

/// Cheap to clone. Most keys and many values are short enough to need no allocation.
#[derive(Clone)]
pub(crate) struct Str(Storage);

#[derive(Clone)]
enum Storage {
    Inline(u8, [u8; INLINE]),
    Shared(Arc<[u8]>),
}

impl Str {
    pub fn new(text: impl AsRef<[u8]>) -> Str {
        Str::copy(text.as_ref())
    }

    fn copy(text: &[u8]) -> Str {
        let mut bytes = [0; INLINE];
        let Some(start) = bytes.get_mut(..text.len()) else { return Str(Storage::Shared(text.into())) };
        start.copy_from_slice(text);
        Str(Storage::Inline(text.len() as u8, bytes))
    }

    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }
}

impl Default for Str {
    fn default() -> Str {
        Str(Storage::Inline(0, [0; INLINE]))
    }
}

impl From<Arc<[u8]>> for Str {
    fn from(bytes: Arc<[u8]>) -> Str {
        Str(Storage::Shared(bytes))
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Storage::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Str) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Str) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Str) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.lossy().fmt(formatter)
    }
}

/// Each character's bytes, and the character. A byte that is not UTF-8 comes alone, with none.
pub(super) fn runes(mut text: &[u8]) -> impl Iterator<Item = (&[u8], Option<char>)> {
    std::iter::from_fn(move || {
        let first = *text.first()?;
        let rune = if first.is_ascii() { Some(char::from(first)) } else { first_rune(text) };
        let (bytes, rest) = text.split_at(rune.map_or(1, char::len_utf8));
        text = rest;
        Some((bytes, rune))
    })
}

fn first_rune(text: &[u8]) -> Option<char> {
    text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

fn last_rune(text: &[u8]) -> Option<char> {
    let chunk = text[text.len().saturating_sub(4)..].utf8_chunks().last()?;
    chunk.invalid().is_empty().then(|| chunk.valid().chars().next_back())?
}

pub(super) fn push_rune(out: &mut Vec<u8>, rune: char) {
    out.extend_from_slice(rune.encode_utf8(&mut [0; 4]).as_bytes());
}

pub(super) fn trim(mut text: &[u8], is_cut: impl Fn(char) -> bool) -> &[u8] {
    while let Some(rune) = first_rune(text).filter(|rune| is_cut(*rune)) {
        text = &text[rune.len_utf8()..];
    }
    while let Some(rune) = last_rune(text).filter(|rune| is_cut(*rune)) {
        text = &text[..text.len() - rune.len_utf8()];
    }
    text
}

/// At most `limit` parts. An empty separator splits between characters.
pub(super) fn split<'t>(text: &'t [u8], separator: &'t [u8], limit: usize) -> impl Iterator<Item = &'t [u8]> {
    let finder = memmem::Finder::new(separator);
    let mut rest = (!(text.is_empty() && separator.is_empty())).then_some(text);
    (1..=limit).map_while(move |count| {
        let text = rest.take()?;
        let end = match separator {
            _ if count == limit => None,
            [] => runes(text).next().map(|(bytes, _)| bytes.len()).filter(|end| *end < text.len()),
            _ => finder.find(text),
        };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

pub(super) fn hex(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(bytes)
}
