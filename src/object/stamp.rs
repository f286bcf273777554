//! The labels and annotations by which the engine knows its children. Clusters store them, so they never change.

use std::fmt;

use super::Name;
use super::digest::Digest;
use crate::kinds::Kind;

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const RULE_LABEL: &str = "bylaw.dev/rule";
pub const CHILD_LABEL: &str = "bylaw.dev/child";
pub const PARENT_LABEL: &str = "bylaw.dev/parent";
pub const SHARD_LABEL: &str = "bylaw.dev/shard";
/// On a child that the engine deletes in its turn, and that therefore has no owner reference.
pub(crate) const ORDERED_LABEL: &str = "bylaw.dev/ordered";
/// On such a child while it has an owner reference all the same, so that an orphan deletion can be told.
pub(crate) const OWNED_LABEL: &str = "bylaw.dev/owned";
pub const STAMP_ANNOTATION: &str = "bylaw.dev/stamp";
/// `retain`, or `cascade` on a kind that is retained by default.
pub const DELETE_ANNOTATION: &str = "bylaw.dev/delete";
/// A JSON list of the paths whose live value is kept.
pub const IGNORE_ANNOTATION: &str = "bylaw.dev/ignore";
/// A JSON list of the keys of a Secret that were generated, and that the rule no longer generates.
pub(crate) const GENERATED_ANNOTATION: &str = "bylaw.dev/generated";
/// A JSON map from each key of a Secret that has `rotate` to what its value was last made for.
pub(crate) const ROTATED_ANNOTATION: &str = "bylaw.dev/rotated";
/// On a chart's hook: a hash of the run that made it.
pub(crate) const HOOK_ANNOTATION: &str = "bylaw.dev/hook";
/// On a parent: the tokens of the `once` Jobs that may run again, separated by commas.
pub(crate) const RERUN_ANNOTATION: &str = "bylaw.dev/rerun";
/// On a parent that was deleted in a way that nobody saw: `delete` or `orphan`, for its children.
pub(crate) const CASCADE_ANNOTATION: &str = "bylaw.dev/cascade";
pub const PAUSED_ANNOTATION: &str = "bylaw.dev/paused";

/// The key of a Secret that holds a generated value from before its last rotation.
pub(crate) fn previous_key(key: &str) -> String {
    format!("{key}.previous")
}

/// Says whose child an object is: `v1/RULE/ID/GROUP/KIND/NAMESPACE/NAME/SEAL`. No name can hold a slash.
#[derive(Debug, Clone, PartialEq)]
pub struct Stamp<'a> {
    pub rule: &'a str,
    pub child: &'a str,
    pub parent_group: &'a str,
    pub parent_kind: &'a str,
    pub parent_namespace: &'a str,
    pub parent_name: &'a str,
    /// A hash of the child's own kind and name, which makes a copy of the stamp on another object void.
    pub seal: u32,
}

impl<'a> Stamp<'a> {
    pub fn parse(text: &'a str) -> Option<Stamp<'a>> {
        let mut parts = text.strip_prefix("v1/")?.split('/');
        Some(Stamp {
            rule: parts.next()?,
            child: parts.next()?,
            parent_group: parts.next()?,
            parent_kind: parts.next()?,
            parent_namespace: parts.next()?,
            parent_name: parts.next()?,
            seal: u32::from_str_radix(parts.next()?, 16).ok()?,
        })
    }

    pub fn seal(kind: &Kind, name: &Name) -> u32 {
        (Digest::of(&[kind.group(), &kind.name, name.namespace(), name.name()]) >> 32) as u32
    }

    pub fn parent(&self) -> Name {
        Name::new(self.parent_namespace, self.parent_name)
    }

    pub fn names_parent(&self, kind: &Kind, name: &Name) -> bool {
        kind.is(self.parent_group, self.parent_kind)
            && self.parent_namespace == name.namespace()
            && self.parent_name == name.name()
    }
}

impl fmt::Display for Stamp<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stamp { rule, child, parent_group, parent_kind, parent_namespace, parent_name, seal } = self;
        write!(f, "v1/{rule}/{child}/{parent_group}/{parent_kind}/{parent_namespace}/{parent_name}/{seal:08x}")
    }
}
