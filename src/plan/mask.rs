//! Keeping Secrets' values out of messages and status. Nothing else in the planner words a server's error.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::{Problem, Reason};
use crate::object::digest::sha256_hex;
use crate::object::{Failure, FailureKind, Object};

pub const HIDDEN: &str = "[secret]";

/// The Secrets that one plan has met.
#[derive(Default)]
pub struct Mask {
    secrets: Vec<Arc<Object>>,
    generated: Vec<String>,
}

impl Mask {
    pub fn add_secret(&mut self, secret: &Arc<Object>) {
        self.secrets.push(secret.clone());
    }

    pub fn add_generated(&mut self, value: &str) {
        self.generated.push(BASE64_STANDARD.encode(value));
    }

    /// Each value as plain text, in base64, and as the hashes of those; the longest first.
    fn forms(&self) -> Vec<String> {
        let mut forms = self.generated.clone();
        for secret in &self.secrets {
            let data = secret.to_json()["data"].take();
            forms.extend(
                data.as_object()
                    .into_iter()
                    .flat_map(|data| data.values())
                    .filter_map(|it| it.as_str().map(String::from)),
            );
            forms.push(data.to_string());
        }
        let decoded = forms.iter().filter_map(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
        forms.extend(decoded.collect::<Vec<_>>());
        forms.retain(|form| !form.is_empty() && form != "null");
        forms.extend(forms.iter().map(|form| sha256_hex(form.as_bytes())).collect::<Vec<_>>());
        forms.push(BASE64_STANDARD.encode(HIDDEN));
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        forms
    }

    pub fn text(&self, text: &str) -> String {
        hide(text, &self.forms())
    }

    pub fn value(&self, value: &mut Value) {
        fn walk(value: &mut Value, forms: &[String]) {
            match value {
                Value::String(text) => *text = hide(text, forms),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(item, forms)),
                Value::Object(entries) => entries.values_mut().for_each(|item| walk(item, forms)),
                _ => {}
            }
        }
        walk(value, &self.forms());
    }
}

/// A short value would match inside many words, so it is hidden only where it is the whole text.
fn hide(text: &str, forms: &[String]) -> String {
    const SHORT: usize = 4;
    forms.iter().fold(text.to_owned(), |text, form| {
        if form.len() >= SHORT || text == *form { text.replace(form, HIDDEN) } else { text }
    })
}

/// The problem of a failed request. The server repeats what it was sent, in any encoding, so where `secret`
/// says that this may have held a Secret's value, only those of its words are kept that cannot hold one.
pub(super) fn explain(failure: &Failure, secret: bool) -> Problem {
    let reason = match failure.kind {
        FailureKind::Invalid => Reason::Invalid,
        FailureKind::Forbidden | FailureKind::NamespaceTerminating => Reason::Forbidden,
        FailureKind::KindMissing => Reason::KindMissing,
        _ => Reason::RequestFailed,
    };
    let message = &failure.message;
    let is_plain = match failure.kind {
        FailureKind::Forbidden => message.contains(" is forbidden: User ") || message.contains("exceeded quota"),
        FailureKind::Invalid => false,
        FailureKind::Transient => !failure.answered,
        _ => true,
    };
    if !secret || is_plain {
        return Problem::new(reason, message);
    }
    let typed = message.strip_prefix("failed to create typed patch object").and_then(|rest| rest.split_once("): "));
    let cause = match typed {
        Some((_, cause)) => {
            cause.split([',', '[']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
        }
        None if failure.causes.is_empty() => "the API server refused it".into(),
        None => failure.causes.join(", "),
    };
    Problem::new(
        reason,
        format!("{cause} (the server's own words are withheld, since they may repeat a Secret's value)"),
    )
}
