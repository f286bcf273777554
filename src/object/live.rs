//! A live object, held compactly: its JSON as text, and what was learnt from its `managedFields`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::body::{Body, Compressor};
use super::patched::Patched;
use super::provenance::{Provenance, owns_annotation};
use super::stamp::{DELETE_ANNOTATION, STAMP_ANNOTATION, Stamp};
use super::{Name, Projection, fields};
use crate::kinds::{self, Health, Kind};

#[derive(Debug, PartialEq)]
pub struct Object {
    pub name: Name,
    /// The `resourceVersion`; 0 when it is not a number.
    pub version: u64,
    pub health: Health,
    pub managed: Managed,
    pub(crate) provenance: Provenance,
    pub(crate) patches: Box<[Patched]>,
    json: Body,
    /// Where in that its metadata is.
    metadata: Range<u32>,
}

/// What an object's `managedFields` say of the engine.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Managed {
    /// A hash of what we applied, as it stands now. None if no field is ours by an apply.
    pub fingerprint: Option<u64>,
    pub owns_stamp: bool,
    /// The other field manager that wrote last.
    pub last_editor: Option<Box<str>>,
}

/// An object straight from the API server, still with its `managedFields`.
pub struct Fetched {
    pub object: Arc<Object>,
    pub managed_fields: Vec<Value>,
}

impl Fetched {
    pub fn new(value: Value) -> Fetched {
        Fetched::projected(value, None)
    }

    /// With a projection, the object's JSON has only those fields. All else is learnt from the whole.
    pub(crate) fn projected(mut value: Value, projection: Option<&Projection>) -> Fetched {
        let mut managed_fields = Vec::new();
        if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            if let Some(Value::Array(entries)) = metadata.remove("managedFields") {
                managed_fields = entries;
            }
            // It doubles an object's size, and on a Secret it repeats the values.
            if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
                annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
            }
        }
        let applied = managed_fields.iter().find(|entry| fields::is_our_apply(entry));
        let owns_stamp = managed_fields.iter().any(|it| fields::is_ours(it) && owns_annotation(it, STAMP_ANNOTATION));
        let managed = Managed {
            fingerprint: applied.map(|entry| fields::fingerprint(&value, &entry["fieldsV1"])),
            owns_stamp,
            last_editor: applied.and_then(|_| fields::last_editor(&managed_fields)).map(Box::from),
        };
        let mut object = Object {
            name: Name::of(&value),
            version: value["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or(0),
            health: kinds::health(&value),
            managed,
            provenance: Provenance::new(&managed_fields, &value["metadata"]),
            patches: Patched::all(&managed_fields, &value),
            json: Body::Plain(Box::default()),
            metadata: 0..0,
        };
        projection.into_iter().for_each(|projection| projection.apply(&mut value));
        let (json, metadata) = to_text(&value).unwrap_or_default();
        (object.json, object.metadata) = (Body::Plain(json), metadata);
        Fetched { object: Arc::new(object), managed_fields }
    }
}

/// An object's JSON, and where in that its metadata is.
fn to_text(object: &Value) -> Option<(Box<str>, Range<u32>)> {
    let Some(fields) = object.as_object().filter(|fields| !fields.is_empty()) else {
        return Some((object.to_string().into(), 0..0));
    };
    let (mut text, mut metadata) = (Vec::with_capacity(2048), 0..0);
    for (key, value) in fields {
        text.push(if text.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut text, key).ok()?;
        text.push(b':');
        let start = text.len() as u32;
        serde_json::to_writer(&mut text, value).ok()?;
        if key == "metadata" {
            metadata = start..text.len() as u32;
        }
    }
    text.push(b'}');
    // Copied to its exact size: shrinking the buffer in place would leave holes in the heap.
    Some((str::from_utf8(&text).ok()?.into(), metadata))
}

impl Object {
    pub fn new(value: Value) -> Arc<Object> {
        Fetched::new(value).object
    }

    pub fn text(&self) -> &str {
        self.json.as_str()
    }

    /// As a cache holds it. Borrowing its text or metadata undoes the saving, so readers take [`Object::expanded`].
    pub(crate) fn compressed(self: &Arc<Self>, compressor: &mut Compressor) -> Arc<Object> {
        compressor.compress(self.text()).map_or_else(|| self.clone(), |json| Arc::new(self.with_body(json)))
    }

    pub(crate) fn expanded(self: &Arc<Self>) -> Arc<Object> {
        match self.json.read() {
            Cow::Borrowed(_) => self.clone(),
            Cow::Owned(text) => Arc::new(self.with_body(Body::Plain(text.into()))),
        }
    }

    /// With only these fields in its JSON.
    pub(crate) fn projected(&self, projection: &Projection) -> Arc<Object> {
        let mut value = self.to_json();
        projection.apply(&mut value);
        let (json, metadata) = to_text(&value).unwrap_or_default();
        Arc::new(Object { metadata, ..self.with_body(Body::Plain(json)) })
    }

    fn with_body(&self, json: Body) -> Object {
        Object {
            name: self.name.clone(),
            version: self.version,
            health: self.health.clone(),
            managed: self.managed.clone(),
            provenance: self.provenance.clone(),
            patches: self.patches.clone(),
            json,
            metadata: self.metadata.clone(),
        }
    }

    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.json.read()).unwrap_or_default()
    }

    /// The metadata alone, which is much cheaper than [`Object::to_json`].
    pub fn meta(&self) -> Meta<'_> {
        let text = self.text().get(self.metadata.start as usize..self.metadata.end as usize);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub finalizers: Vec<String>,
    #[serde(borrow)]
    pub owner_references: Vec<Owner<'a>>,
    #[serde(borrow)]
    labels: BTreeMap<Text<'a>, Text<'a>>,
    #[serde(borrow)]
    annotations: BTreeMap<Text<'a>, Text<'a>>,
}

/// serde borrows a `Cow` only where it is a field.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl std::borrow::Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner<'a> {
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    pub controller: bool,
}

impl Meta<'_> {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(|text| &*text.0)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&*key.0, &*value.0))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(|text| &*text.0)
    }

    pub fn stamp(&self) -> Option<Stamp<'_>> {
        Stamp::parse(self.annotation(STAMP_ANNOTATION)?)
    }

    pub fn controller(&self) -> Option<&Owner<'_>> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether this child outlives its parent. One that holds data does unless it plainly says otherwise.
    pub fn is_retained(&self, kind: &Kind) -> bool {
        self.annotation(DELETE_ANNOTATION).map_or(kind.holds_data(), |policy| policy != "cascade")
    }

    /// Its labels, its owners, and its annotations of the engine's.
    pub(crate) fn marks(&self) -> impl Hash {
        let ours = self.annotations.iter().filter(|(key, _)| key.0.starts_with("bylaw.dev/"));
        (&self.labels, &self.owner_references, Vec::from_iter(ours))
    }

    /// Whether nothing but the status differs, as far as metadata can tell.
    pub fn same_intent(&self, other: &Meta<'_>) -> bool {
        self.uid == other.uid
            && self.generation == other.generation
            && self.is_deleting() == other.is_deleting()
            && self.labels == other.labels
            && self.annotations == other.annotations
    }
}
