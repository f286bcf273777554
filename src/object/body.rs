//! An object's JSON text, which a cache holds as its difference from another object's.
//!
//! The objects of one watch mostly come from a few templates, so that takes a fifth of the memory.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

/// Shorter texts gain nothing, and LZ4 looks no further back than the longest.
const WORTH_COMPRESSING: RangeInclusive<usize> = 256..=32 << 10;

#[derive(Debug)]
pub(super) enum Body {
    Plain(Box<str>),
    Compressed {
        dictionary: Arc<str>,
        bytes: Box<[u8]>,
        /// Filled only if the text is borrowed.
        plain: OnceLock<Box<str>>,
    },
}

impl Body {
    /// A compressed text stays in memory from here on.
    pub fn as_str(&self) -> &str {
        match self {
            Body::Plain(text) => text,
            Body::Compressed { plain, .. } => plain.get_or_init(|| self.read().into()),
        }
    }

    pub fn read(&self) -> Cow<'_, str> {
        match self {
            Body::Plain(text) => Cow::Borrowed(text),
            Body::Compressed { dictionary, bytes, .. } => {
                let text = decompress_size_prepended_with_dict(bytes, dictionary.as_bytes()).ok();
                text.and_then(|text| String::from_utf8(text).ok()).expect("it was compressed from text").into()
            }
        }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Body) -> bool {
        self.read() == other.read()
    }
}

/// Compresses each text against an earlier one.
#[derive(Default)]
pub(crate) struct Compressor {
    dictionary: Arc<str>,
}

impl Compressor {
    /// None if that would not pay.
    pub(super) fn compress(&mut self, text: &str) -> Option<Body> {
        if !WORTH_COMPRESSING.contains(&text.len()) {
            return None;
        }
        let against = |dictionary: &str| compress_prepend_size_with_dict(text.as_bytes(), dictionary.as_bytes());
        let mut bytes = against(&self.dictionary);
        // The next ones are likelier to be like this one. A much longer dictionary could outlast its own objects.
        if bytes.len() > text.len() * 2 / 5 || self.dictionary.len() > 2 * text.len() {
            self.dictionary = text.into();
            bytes = against(text);
        }
        Some(Body::Compressed { dictionary: self.dictionary.clone(), bytes: bytes[..].into(), plain: OnceLock::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::digest::sha256_hex;

    fn text(template: &str, name: usize) -> String {
        let fields = (0..10).map(|it| sha256_hex(format!("{template}{it}").as_bytes()));
        format!("\u{e9}{name}{}", String::from_iter(fields))
    }

    #[test]
    fn like_texts_share_a_dictionary_and_each_reads_as_it_was() {
        let (mut compressor, mut dictionaries, mut size) = (Compressor::default(), Vec::new(), 0);
        let texts = Vec::from_iter((0..100).map(|name| text(if name < 50 { "a" } else { "b" }, name)));
        let bodies = Vec::from_iter(texts.iter().map(|text| compressor.compress(text).unwrap()));
        for (text, body) in texts.iter().zip(&bodies) {
            assert_eq!((&*body.read(), body.as_str()), (&**text, &**text));
            let Body::Compressed { dictionary, bytes, .. } = body else { panic!("{text} is plain") };
            dictionaries.push(dictionary.as_ptr());
            size += bytes.len();
        }
        dictionaries.dedup();
        assert_eq!(dictionaries.len(), 2);
        assert!(size < texts.concat().len() / 10, "{size}");
    }

    #[test]
    fn short_and_long_texts_stay_plain() {
        for length in [0, 255, (32 << 10) + 1] {
            assert_eq!(Compressor::default().compress(&"a".repeat(length)), None);
        }
    }
}
