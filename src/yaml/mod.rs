//! YAML as kubectl reads it, with the place of every value, and the diagnostics that point at those places.

mod decode;
mod diagnostic;
mod node;
mod pasted;
mod read;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, nearest, suggest};
pub use node::{Content, Entry, Node};
pub use pasted::{all_pasted_marks, pasted_marks};
pub(crate) use read::read_objects_with_repeats;
pub use read::{read, read_objects};
pub use source::{MAX_FILE_BYTES, Place, Source};

/// Writes one document, quoting every string that kubectl would read as something else.
pub fn write(value: &impl serde::Serialize) -> Result<String, serde_saphyr::SerializeError> {
    // Folding long lines would make the bytes depend on a line's width.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options)
}

/// Writes a document for each value.
pub fn write_all(values: &[serde_json::Value]) -> Result<String, serde_saphyr::SerializeError> {
    Ok(values.iter().map(write).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}
