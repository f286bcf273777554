//! The version of the rule format, which a rule or a library may state.

use super::section::Section;
use crate::yaml::{Diagnostic, Diagnostics};

const FORMAT: usize = 1;

/// Whether this program can read the document at all.
pub(super) fn check_format(section: &Section, found: &mut Diagnostics) -> bool {
    let Some(node) = section.get("format").filter(|node| node.to_json() != FORMAT) else { return true };
    let message = format!("this bylaw reads format {FORMAT}, not {}", node.place.text());
    found.push(Diagnostic::error(&node.place, message).help(format!("write `format: {FORMAT}`, or upgrade bylaw")));
    false
}
