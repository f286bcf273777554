//! Marks that come along when a value is pasted from a document, and that YAML takes for part of it.

use super::{Content, Diagnostic, Node, Place};

/// A warning about the value that is written here.
pub fn pasted_marks(place: &Place) -> Option<Diagnostic> {
    let invisible = ['\u{a0}', '\u{200b}', '\u{feff}'];
    if place.text().starts_with(invisible) || place.text().ends_with(invisible) {
        let warning = Diagnostic::warning(place, "this starts or ends with a no-break or zero-width space");
        return Some(warning.help("delete it, or put quotes around the value if it is meant"));
    }
    let is_curly = place.text().starts_with(['“', '‘', '„']) && place.text().ends_with(['”', '’', '“']);
    is_curly.then(|| {
        Diagnostic::warning(place, "these curly quotes become part of the value")
            .help("write straight quotes: in their place, or around them if they are meant")
    })
}

/// The same for every value in a node.
pub fn all_pasted_marks(node: &Node) -> Vec<Diagnostic> {
    match &node.content {
        Content::Scalar(_) => pasted_marks(&node.place).into_iter().collect(),
        Content::List(items) => items.iter().flat_map(all_pasted_marks).collect(),
        Content::Map(entries) => entries.iter().flat_map(|entry| all_pasted_marks(&entry.value)).collect(),
    }
}
