//! What rules leave in a cluster, as data that outlives them: kinds of children and of patched objects,
//! and finalizers on parents.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::crd::installed::KINDS_ANNOTATION;
use super::{Reach, Rule, Target};
use crate::kinds::Kind;

/// The file, beside the rules, in which a bundle lists the [`Trace`]s of its earlier versions. No rule is read from it.
pub const FORMER_FILE: &str = "bylaw-former.json";

/// A kind of children, and where they are.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildKind {
    pub api_version: String,
    pub kind: String,
    /// The namespace that the rule names, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

impl ChildKind {
    pub fn new(kind: &Kind, reach: &Reach) -> ChildKind {
        let namespace = if let Reach::Namespace(namespace) = reach { Some(namespace.clone()) } else { None };
        ChildKind { api_version: kind.api_version.clone(), kind: kind.name.clone(), namespace }
    }

    pub fn all_of(rule: &Rule) -> BTreeSet<ChildKind> {
        rule.children().map(|(_, child)| ChildKind::new(&child.target.kind, &child.target.reach)).collect()
    }

    pub fn target(&self) -> Target {
        let reach = self.namespace.clone().map_or(Reach::Anywhere, Reach::Namespace);
        Target { kind: Kind::new(&self.api_version, &self.kind), plural: None, reach }
    }

    /// Whether both name the same objects, whatever the version of their API.
    pub fn same_as(&self, other: &ChildKind) -> bool {
        self.namespace == other.namespace && self.target().kind.same_as(&other.target().kind)
    }
}

/// One thing that a rule may have left in a cluster, with all that it takes to derive the right to undo it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub rule: String,
    pub parent_api_version: String,
    pub parent_kind: String,
    pub left: Left,
    /// Of the objects to undo it on: the children, or for a finalizer the parents.
    pub plural: String,
    /// Of the same objects.
    pub namespaced: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Left {
    Finalizer,
    Children(ChildKind),
    /// Children that are never deleted.
    Retained(ChildKind),
    /// Fields on objects of this kind.
    Patches(ChildKind),
}

impl Trace {
    pub fn parent(&self) -> Kind {
        Kind::new(&self.parent_api_version, &self.parent_kind)
    }

    pub fn children(&self) -> Option<&ChildKind> {
        match &self.left {
            Left::Finalizer | Left::Patches(_) => None,
            Left::Children(kind) | Left::Retained(kind) => Some(kind),
        }
    }

    /// Whether this rule looks after the parents of the rule that left it.
    pub fn is_inherited_by(&self, rule: &Rule) -> bool {
        rule.succeeds(&self.rule, &self.parent())
    }
}

/// The kinds that are noted on a CRD.
pub fn child_kinds(crd: &Value) -> BTreeSet<ChildKind> {
    let text = crd["metadata"]["annotations"][KINDS_ANNOTATION].as_str();
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub fn set_child_kinds(manifest: &mut Value, kinds: &BTreeSet<ChildKind>) {
    if !kinds.is_empty() {
        manifest["metadata"]["annotations"][KINDS_ANNOTATION] = json!(kinds).to_string().into();
    }
}

/// The traces in a rules folder's [`FORMER_FILE`], if it has one.
pub fn read_former(rules: &Path) -> io::Result<Vec<Trace>> {
    match std::fs::read(rules.join(FORMER_FILE)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        bytes => Ok(serde_json::from_slice(&bytes?)?),
    }
}

impl Rule {
    /// Whether it looks after the parents that a rule of this name had, of this kind.
    pub(crate) fn succeeds(&self, name: &str, parents: &Kind) -> bool {
        self.watch.kind.same_as(parents) && self.names().any(|own| own == name)
    }
}
