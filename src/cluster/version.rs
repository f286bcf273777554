//! The server's version of Kubernetes, and what an old one lacks.

use std::fmt;

/// A major and a minor version.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Version(u32, u32);

/// The oldest on which every feature has been tried.
pub(super) const OLDEST_TRIED: Version = Version(1, 29);

/// What a server may lack without saying so, or without saying so clearly.
#[derive(Clone, Copy)]
pub(crate) enum Feature {
    ServiceByApply,
    ValidationRules,
}

impl Version {
    /// Reads a `gitVersion`, such as `v1.29.4-eks-036c24b`. A build from source may give `v0.0.0`, which is none.
    pub fn parse(text: &str) -> Option<Version> {
        let mut numbers = text.trim_start_matches('v').split('.').map(|number| number.parse().ok());
        Some(Version(numbers.next()?.filter(|major| *major > 0)?, numbers.next()??))
    }

    /// Why this version cannot give a feature, if it cannot.
    pub fn lacks(self, feature: Feature) -> Option<String> {
        let (since, lack) = match feature {
            Feature::ServiceByApply => (Version(1, 23), "cannot create a Service by an apply that overwrites nothing"),
            Feature::ValidationRules => (Version(1, 25), "would drop the schema's CEL rules, `immutable` among them"),
        };
        (self < since).then(|| format!("Kubernetes {self} {lack}; that needs {since} or later"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_that_is_known_to_be_old_lacks_a_feature() {
        for (text, wanted) in [
            ("v1.9.11", true),
            ("v1.24.17+k3s1", true),
            ("v1.25.0-eks-1", false),
            ("v2.0.0", false),
            ("v0.0.0-master", false),
            ("", false),
        ] {
            let lack = Version::parse(text).and_then(|version| version.lacks(Feature::ValidationRules));
            assert_eq!(lack.is_some(), wanted, "{text}");
        }
    }
}
