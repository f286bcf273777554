//! Checking the names that several commands take.

use crate::object::{is_dns_label, is_dns_word};

pub fn label(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.into()).ok_or("use at most 63 lower-case letters, digits and inner hyphens")
}

/// With a shard's key or a suffix it must still be a label, and a Service's name starts with a letter.
pub fn name(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_word(text) && text.len() <= 40;
    valid
        .then(|| text.into())
        .ok_or("use at most 40 lower-case letters, digits and inner hyphens, starting with a letter")
}

pub fn image(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && !text.contains(char::is_whitespace) && !text.contains("://");
    valid.then(|| text.into()).ok_or("write it as REGISTRY/NAME:TAG")
}
