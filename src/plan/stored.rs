//! A record as it is stored: the public [`Record`], and the optional fields beside it.
//!
//! A release that does not know an optional field skips it, so these need no new version.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reason;
use super::record::{self, Found, Record};
use crate::rule::Rule;

/// What joins the problems in a condition's message.
pub(crate) const SEPARATOR: &str = "; ";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Stored {
    #[serde(flatten)]
    pub record: Record,
    #[serde(flatten)]
    pub extras: Extras,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Extras {
    /// The parent's problems, but for those that a live child shows. It is absent where there is no such problem and
    /// the condition Ready has one clause, and in the records of releases that kept problems only as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Vec<Listed>>,
    /// The ids of the children whose `ready` has overruled the built-in health check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_ready: Vec<String>,
    /// The seal of the parent, in an annotation that lists problems. Other objects inherit annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<u32>,
}

/// A problem, with no Secret's value in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub reason: Reason,
    /// The id of the child that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
    /// Which of that child's objects, as `NAMESPACE/NAME` or `NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// What is wrong. It does not repeat the child's id.
    pub message: String,
    /// How many more problems of this child, with this reason, there was no room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more: Option<usize>,
}

impl Listed {
    /// Whether this is that problem, or stands for the problems of its sort that were left out.
    pub fn covers(&self, other: &Listed) -> bool {
        let is_alike = self.reason == other.reason && self.child == other.child;
        let is_same_object = self.object.is_none() || other.object.is_none() || self.object == other.object;
        is_alike && (self.more.is_some() || (is_same_object && self.message == other.message))
    }
}

impl Stored {
    pub(super) fn new(rule: &str) -> Stored {
        Stored { record: Record::new(rule), extras: Extras::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Stored::new(&self.record.rule)
    }

    /// Every record on a parent. Optional fields that cannot be read count as absent.
    pub fn all(parent: &Value) -> Vec<Found<Stored>> {
        record::find_all(parent, |record, json| Stored {
            record,
            extras: Extras::deserialize(json).unwrap_or_default(),
        })
    }

    /// This rule's record, under its name or a former one.
    pub fn of(rule: &Rule, parent: &Value) -> Option<Found<Stored>> {
        record::of_rule(rule, Stored::all(parent))
    }
}
