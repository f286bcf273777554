//! What a chart gave for one release, kept so that it is rendered again only when something that it read has changed.

use serde_json::Value;

use crate::chart::{DeletePolicy, Event};
use crate::kinds::Kind;
use crate::object::Name;

#[derive(Debug)]
pub(super) struct Rendered {
    /// Of the child.
    pub id: String,
    pub release: Name,
    /// A hash of the revision and of what the cluster serves.
    pub inputs: u64,
    /// What was read, each with a hash of the versions that were found.
    pub reads: Vec<(Question, u64)>,
    pub objects: Vec<Placed>,
    pub hooks: Vec<PlacedHook>,
    /// The Secret with its draws, if there is anything to keep.
    pub draws: Option<Placed>,
    /// The kind that each CRD of its `crds/` defines, with the CRD's name.
    pub crds: Vec<(Kind, String)>,
}

/// One object by its name, or with an empty name all of a namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Question {
    pub kind: Kind,
    pub name: Name,
}

#[derive(Debug)]
pub(super) struct Placed {
    pub kind: Kind,
    pub name: Name,
    /// As text, which takes a tenth of the room.
    json: Box<str>,
    /// The version of the live Secret whose values went into it; 0 for its absence.
    pub based_on: Option<u64>,
}

impl Placed {
    pub fn new(kind: Kind, name: Name, manifest: &Value, based_on: Option<u64>) -> Placed {
        Placed { kind, name, json: manifest.to_string().into(), based_on }
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

#[derive(Debug)]
pub(super) struct PlacedHook {
    pub object: Placed,
    pub events: Vec<Event>,
    pub policies: Vec<DeletePolicy>,
}
