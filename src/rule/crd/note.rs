//! What a CRD says of its renamed fields, which its schema does not show and the guard must know.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::DIGEST_ANNOTATION;
use super::path::SpecPath;
use super::renames::Rename;

const ANNOTATION: &str = "bylaw.dev/renames";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    /// Of the CRD that it was written for. An apply by another field manager leaves the annotation behind.
    pub digest: String,
    pub fields: Vec<Rename>,
    /// The fields that a validation requires, since they can be given under another name.
    pub required: Vec<SpecPath>,
}

impl Note {
    /// Empty for a CRD without renames.
    pub fn of(crd: &Value) -> Note {
        let annotations = &crd["metadata"]["annotations"];
        let note = annotations[ANNOTATION].as_str().and_then(|text| serde_json::from_str::<Note>(text).ok());
        note.filter(|note| annotations[DIGEST_ANNOTATION] == note.digest).unwrap_or_default()
    }

    pub fn write(mut self, manifest: &mut Value) {
        if !self.fields.is_empty() {
            let annotations = &mut manifest["metadata"]["annotations"];
            self.digest = annotations[DIGEST_ANNOTATION].as_str().unwrap_or_default().into();
            annotations[ANNOTATION] = json!(self).to_string().into();
        }
    }

    /// The rename that has this as its new name, or as a former one.
    pub fn naming(&self, path: &SpecPath) -> Option<&Rename> {
        self.fields.iter().find(|rename| rename.names().any(|name| name == path))
    }
}
