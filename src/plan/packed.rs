//! Data as one string, so that `kubectl describe` shows it on one line and the API server handles it as one field.
//!
//! The string is JSON or, where that would be long, the base64 of its gzip.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_PLAIN: usize = 2048;
/// A parent's author can write an annotation, and gzip can make a thousand times as much of it.
const MAX_UNPACKED: u64 = 4 << 20;

pub(super) fn pack(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("records have only text for keys");
    if json.len() <= MAX_PLAIN {
        return json;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let bytes = encoder.write_all(json.as_bytes()).and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(bytes.expect("writing to memory cannot fail"))
}

/// None if the text is damaged.
pub(super) fn unpack<T: DeserializeOwned>(text: &str) -> Option<T> {
    if text.starts_with(['[', '{']) {
        return serde_json::from_str(text).ok();
    }
    let (bytes, mut json) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
    GzDecoder::new(&bytes[..]).take(MAX_UNPACKED).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_data_stays_json_and_long_data_shrinks() {
        assert_eq!(pack(&["a"]), r#"["a"]"#);
        let long = vec!["a name"; 1000];
        assert!(pack(&long).len() < 200);
        assert_eq!(unpack::<Vec<String>>(&pack(&long)).unwrap(), long);
    }

    #[test]
    fn damaged_or_oversized_text_is_refused() {
        let (long, huge) = (pack(&vec!["a name"; 1000]), pack(&vec!["a name"; 1 << 20]));
        for text in ["", "[", "no base64", "AAAA", &long[..long.len() - 8], &huge] {
            assert_eq!(unpack::<Vec<String>>(text), None, "{text:.20}");
        }
    }
}
