//! Keeping Secrets' values out of all that leaves the planner.
//!
//! What a template, the API server or another controller wrote is held as [`Unmasked`], which only a [`Mask`] can read.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::refusal;
use crate::object::digest::sha256_hex;
use crate::object::{Failure, FailureKind, Name, Object};
use crate::template::RenderError;

pub const HIDDEN: &str = "[secret]";

/// Whether a Secret's values may have reached something.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Exposure {
    Public,
    Secret,
}

impl Exposure {
    pub fn secret_if(reached: bool) -> Exposure {
        if reached { Exposure::Secret } else { Exposure::Public }
    }
}

/// Text or data that may hold a Secret's value.
#[derive(Clone)]
pub(super) struct Unmasked<T>(T);

impl<T> From<T> for Unmasked<T> {
    fn from(value: T) -> Unmasked<T> {
        Unmasked(value)
    }
}

impl<T> std::fmt::Debug for Unmasked<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Unmasked<Failure> {
    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    pub fn may_have_been_stored(&self) -> bool {
        refusal::may_have_been_stored(&self.0)
    }

    /// The fields that the server's own validation refused. They are not for showing, since a key may be data.
    pub fn invalid_fields(&self) -> Vec<Vec<&str>> {
        refusal::invalid_fields(&self.0)
    }

    /// Whether an apply was refused for the fields of these managers, and of no other.
    pub fn conflicts_only_with(&self, managers: &[String]) -> bool {
        let rivals = refusal::conflicting_managers(&self.0);
        !rivals.is_empty() && rivals.iter().all(|rival| managers.iter().any(|manager| manager == rival))
    }

    /// Whether a webhook or an admission policy refused.
    pub fn is_denial(&self) -> bool {
        refusal::denial(&self.0).is_some()
    }
}

/// The Secrets that one plan has met.
#[derive(Default)]
pub struct Mask {
    secrets: Vec<Arc<Object>>,
    generated: Vec<String>,
    /// Names that were made from their values.
    names: Vec<String>,
    forms: OnceLock<Vec<String>>,
}

impl Mask {
    pub fn add_secret(&mut self, secret: &Arc<Object>) {
        self.secrets.push(secret.clone());
        self.forms.take();
    }

    pub fn add_generated(&mut self, value: &str) {
        self.generated.push(BASE64_STANDARD.encode(value));
        self.forms.take();
    }

    pub(super) fn add_name(&mut self, name: &str) {
        self.names.push(name.into());
        self.forms.take();
    }

    /// Hides a name only if it was made from a Secret's value, since many are a value by chance.
    pub(super) fn name(&self, name: &mut Value) {
        if self.names.iter().any(|hidden| name == hidden) {
            *name = HIDDEN.into();
        }
    }

    /// An object's name, or what stands for one that was made from a Secret's value.
    pub(super) fn show_name(&self, name: &Name) -> String {
        if self.names.iter().any(|hidden| hidden == name.name() || hidden == name.namespace()) {
            HIDDEN.into()
        } else {
            name.to_string()
        }
    }

    fn forms(&self) -> &[String] {
        self.forms.get_or_init(|| self.list_forms())
    }

    /// Each value as plain text, in base64, and as the hashes of those; the longest first.
    fn list_forms(&self) -> Vec<String> {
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
        forms.extend(self.names.iter().cloned().chain([BASE64_STANDARD.encode(HIDDEN)]));
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        forms
    }

    pub fn text(&self, text: &str) -> String {
        hide(text, self.forms())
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
        walk(value, self.forms());
    }

    pub(super) fn show_text(&self, text: &Unmasked<String>, exposure: Exposure) -> String {
        self.text_if(&text.0, exposure)
    }

    pub(super) fn show_value(&self, Unmasked(mut value): Unmasked<Value>, exposure: Exposure) -> Value {
        if exposure == Exposure::Secret {
            self.value(&mut value);
        }
        value
    }

    pub(super) fn show_error(&self, Unmasked(error): &Unmasked<RenderError>, exposure: Exposure) -> String {
        RenderError::new(&error.place, self.text_if(&error.message, exposure)).to_string()
    }

    pub(super) fn show_failure(&self, Unmasked(failure): &Unmasked<Failure>, exposure: Exposure) -> String {
        match exposure {
            Exposure::Secret if may_repeat_content(failure) => without_values(failure),
            Exposure::Secret => hide(&failure.message, &self.names),
            Exposure::Public => failure.message.clone(),
        }
    }

    fn text_if(&self, text: &str, exposure: Exposure) -> String {
        if exposure == Exposure::Secret { self.text(text) } else { text.into() }
    }
}

/// A short value would match inside many words, so it is hidden only where it is the whole text.
fn hide(text: &str, forms: &[String]) -> String {
    const SHORT: usize = 4;
    forms.iter().fold(text.to_owned(), |text, form| {
        if form.len() >= SHORT || text == *form { text.replace(form, HIDDEN) } else { text }
    })
}

/// The server repeats what it was sent, in any encoding.
fn may_repeat_content(failure @ Failure { kind, message, answered, .. }: &Failure) -> bool {
    match kind {
        _ if refusal::denial(failure).is_some() => true,
        FailureKind::Forbidden => !(message.contains(" is forbidden: User ") || message.contains("exceeded quota")),
        FailureKind::Invalid => true,
        FailureKind::Transient => *answered,
        _ => false,
    }
}

/// Those of the server's words that cannot hold a value.
fn without_values(failure: &Failure) -> String {
    let typed = failure.message.strip_prefix("failed to create typed patch object");
    let cause = match typed.and_then(|rest| rest.split_once("): ")) {
        Some((_, cause)) => {
            cause.split([',', '[']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
        }
        None if failure.causes.is_empty() => "the API server refused it".into(),
        None => failure.causes.join(", "),
    };
    format!("{cause} (the server's own words are withheld, since they may repeat a Secret's value)")
}
