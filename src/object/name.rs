//! Objects' names, and the forms that Kubernetes allows them.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::digest::sha256_hex;
use crate::kinds::{self, Kind};

/// A namespace and a name in one shared string. The namespace is empty for a cluster-scoped object.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Name(Arc<str>);

/// Sorts before every character of a namespace, so names order by namespace first.
const SEPARATOR: char = '\0';

impl Name {
    pub fn new(namespace: &str, name: &str) -> Name {
        Name([namespace, "\0", name].concat().into())
    }

    pub fn of(object: &Value) -> Name {
        let text = |key| object["metadata"][key].as_str().unwrap_or_default();
        Name::new(text("namespace"), text("name"))
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once(SEPARATOR).map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once(SEPARATOR).map_or("", |(_, name)| name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => f.write_str(self.name()),
            namespace => write!(f, "{namespace}/{}", self.name()),
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

fn is_dns_part(text: &str) -> bool {
    text.chars().all(|c| is_lower_alphanumeric(c) || c == '-')
        && text.starts_with(is_lower_alphanumeric)
        && text.ends_with(is_lower_alphanumeric)
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

/// A DNS label that starts with a letter, as a Service's name and a CRD's names must.
pub fn is_dns_word(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

pub fn is_label_value(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    let inside = text.chars().all(|c| edge(c) || matches!(c, '-' | '_' | '.'));
    text.is_empty() || (text.len() <= 63 && inside && text.starts_with(edge) && text.ends_with(edge))
}

/// Says why an object of this kind cannot have this name, if it cannot.
pub(crate) fn check_object_name(kind: &Kind, text: &str) -> Result<(), String> {
    let (valid, most) = match (kind.group(), kind.name.as_str()) {
        ("", "Service" | "Namespace") | ("apps", "StatefulSet") => (is_dns_label(text), 63),
        ("batch", "Job") => (is_dns_subdomain(text), 63),
        ("batch", "CronJob") => (is_dns_subdomain(text), 52),
        ("" | "apps" | "autoscaling" | "networking.k8s.io", _) if kinds::builtin(kind).is_some() => {
            (is_dns_subdomain(text), 253)
        }
        _ => (!matches!(text, "" | "." | "..") && !text.contains(['/', '%', '\0']), 253),
    };
    if valid && text.len() <= most {
        return Ok(());
    }
    let fault = if text.len() > most {
        format!("it has {} characters, and may have {most}", text.len())
    } else {
        "its characters are not allowed".into()
    };
    Err(format!(
        "`{text}` cannot be the name of a {}: {fault}; `| dns_name({})` makes one that can",
        kind.name,
        most.min(63)
    ))
}

/// `text` if it can be a label's value, else a stand-in that can.
pub fn label_value(text: &str) -> String {
    if is_label_value(text) { text.into() } else { dns_name(text, 63) }
}

/// `text` as a DNS label of at most `length` characters. An altered one ends in a hash, so that two never meet.
pub fn dns_name(text: &str, length: usize) -> String {
    if text.len() <= length && is_dns_part(text) {
        return text.into();
    }
    let hash = &sha256_hex(text.as_bytes())[..8.min(length)];
    let lower = text.to_ascii_lowercase();
    let words: Vec<&str> = lower.split(|c| !is_lower_alphanumeric(c)).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(length.saturating_sub(hash.len() + 1));
    match stem.trim_end_matches('-') {
        "" => hash.into(),
        stem => format!("{stem}-{hash}"),
    }
}
