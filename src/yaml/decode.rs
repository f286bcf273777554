//! Decoding a file's bytes to a source, or to a diagnostic that points at the first bad byte.

use std::path::Path;
use std::sync::Arc;

use super::{Diagnostic, Place, Source};

impl Source {
    /// Reads UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
        let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
            let (pairs, odd) = rest.as_chunks::<2>();
            let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
            String::from_utf16(&units).ok().filter(|_| odd.is_empty())
        };
        let text = match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            _ => String::from_utf8(bytes.to_vec()).ok(),
        };
        if let Some(text) = text.filter(|text| !text.contains('\0')) {
            return Ok(Source::new(path, &text));
        }
        let lossy = Source::new(path, &String::from_utf8_lossy(bytes));
        let at = lossy.text.find(['\u{fffd}', '\0']).unwrap_or(0);
        Err(Diagnostic::error(&Place::new(&lossy, at..at), "the file is not UTF-8 text").help("save it as UTF-8"))
    }
}
