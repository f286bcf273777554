//! One request about one object, and how it can fail.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Name;
use crate::kinds::Kind;

/// A kind as an API server serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: Kind,
    pub plural: String,
    pub namespaced: bool,
    /// Whether it has the status subresource.
    pub has_status: bool,
}

#[derive(Debug, Clone)]
pub struct Request<'a> {
    pub resource: &'a Arc<Resource>,
    pub name: &'a Name,
    pub verb: Verb<'a>,
}

#[derive(Debug, Clone, Copy)]
pub enum Verb<'a> {
    Get,
    /// A forced server-side apply.
    Apply(&'a Value),
    /// A JSON merge patch.
    Patch(&'a Value),
    /// A JSON merge patch of the status subresource.
    PatchStatus(&'a Value),
    Create(&'a Value),
    Replace(&'a Value),
    /// A create that stores nothing, to learn whether the manifest is valid.
    DryRunCreate(&'a Value),
    /// Deletes this very version of this very object.
    Delete {
        uid: &'a str,
        version: &'a str,
    },
    /// The same, and leaves the objects that it owns.
    DeleteOrphaning {
        uid: &'a str,
        version: &'a str,
    },
    /// A JSON merge patch that stores nothing, to learn what the server would make of it.
    DryRunPatch(&'a Value),
    /// A server-side apply under another field manager than the engine's own.
    ApplyAs {
        body: &'a Value,
        manager: &'a str,
        force: bool,
    },
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Failure {
    pub kind: FailureKind,
    /// The server's words, which may repeat values that were sent to it.
    pub message: String,
    /// Each rejected field with the kind of fault, and no value.
    pub causes: Vec<String>,
    /// Whether the message is the server's, and not the client's own.
    pub answered: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    NotFound,
    /// The object is not as the request assumed: it exists, has changed, or was replaced.
    Stale,
    /// The server will refuse this content every time.
    Invalid,
    Forbidden,
    /// Nothing can be created in the namespace any more.
    NamespaceTerminating,
    /// The cluster does not serve the kind.
    KindMissing,
    /// A watch's or a list's position is too old.
    Expired,
    /// It may work next time.
    Transient,
    /// An apply that is not forced would change another manager's field.
    FieldConflict,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), causes: Vec::new(), answered: false }
    }

    /// For an object that is no longer the one that a write was decided on.
    pub(crate) fn changed_meanwhile() -> Failure {
        Failure::new(FailureKind::Stale, "it keeps changing while it is being written")
    }

    /// Reads the `Status` that an API server answers with.
    pub fn from_status(code: u16, status: &Value) -> Failure {
        let message =
            status["message"].as_str().map_or_else(|| format!("the API server answered {code}"), String::from);
        let causes = status["details"]["causes"].as_array().map_or(&[][..], Vec::as_slice);
        let has_cause = |key: &str, value: &str| causes.iter().any(|cause| cause[key] == value);
        let kind = match code {
            404 => FailureKind::NotFound,
            409 if has_cause("reason", "FieldManagerConflict") => FailureKind::FieldConflict,
            409 => FailureKind::Stale,
            410 => FailureKind::Expired,
            422 if has_cause("field", "metadata.uid") => FailureKind::Stale,
            400 | 413 | 422 => FailureKind::Invalid,
            403 if has_cause("reason", "NamespaceTerminating") => FailureKind::NamespaceTerminating,
            // Where owner references are enforced, the check takes up to 30 s to learn of a new CRD.
            403 if message.contains("cannot find RESTMapping") => FailureKind::Transient,
            403 => FailureKind::Forbidden,
            500 if message.starts_with("failed to create typed patch object") => FailureKind::Invalid,
            504 if has_cause("reason", "ResourceVersionTooLarge") => FailureKind::Expired,
            _ => FailureKind::Transient,
        };
        let causes = causes.iter().filter_map(|cause| {
            let immutable = cause["message"].as_str().is_some_and(|text| text.ends_with("immutable"));
            let fault =
                if immutable { "Immutable" } else { cause["reason"].as_str()?.trim_start_matches("FieldValue") };
            Some(format!("{}: {fault}", cause["field"].as_str()?))
        });
        Failure { kind, message, causes: causes.collect(), answered: true }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
