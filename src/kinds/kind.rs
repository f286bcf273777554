//! A kind at one version of its API, and what its name alone tells.

use std::fmt;

use super::builtin::{Builtin, builtins};

/// A kind at one version of its API.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Kind {
        Kind { api_version: api_version.into(), name: name.into() }
    }

    /// The kind at whichever version a cluster prefers.
    pub(crate) fn any_version(group: &str, name: &str) -> Kind {
        Kind::new(&format!("{group}/*"), name)
    }

    pub(crate) fn has_any_version(&self) -> bool {
        self.version() == "*"
    }

    /// `Kind.group`, or `Kind` in the core group.
    pub(crate) fn qualified(&self) -> String {
        if self.group().is_empty() { self.name.clone() } else { format!("{}.{}", self.name, self.group()) }
    }

    /// The kind that a manifest names.
    pub fn of(object: &serde_json::Value) -> Kind {
        Kind::new(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.name == name && self.group() == group
    }

    /// Whether both name the same objects, whatever the version.
    pub fn same_as(&self, other: &Kind) -> bool {
        self.is(other.group(), &other.name)
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether deleting an object of this kind destroys data.
    pub fn holds_data(&self) -> bool {
        ["PersistentVolumeClaim", "PersistentVolume", "Namespace"].iter().any(|name| self.is("", name))
            || self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The plural of a built-in kind, else the one that English suggests.
    pub fn guess_plural(&self) -> String {
        if let Some(known) = builtins().iter().find(|known| self.is(group_of(known.api_version), known.kind)) {
            return known.plural.into();
        }
        let name = self.name.to_lowercase();
        match name.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| name.ends_with(end)) => format!("{name}es"),
            _ => format!("{name}s"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api_version)
    }
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// What is known of `kind`, if it is built in at this version.
pub fn builtin(kind: &Kind) -> Option<&'static Builtin> {
    builtins().iter().find(|known| known.kind == kind.name && known.api_version == kind.api_version)
}
