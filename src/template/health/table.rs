//! Finding what is said of a kind, by the narrowest pattern that matches it.

use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use super::Check;
use crate::kinds::{self, Kind};
use crate::object::{is_dns_subdomain, is_dns_word};
use crate::template::Compiler;
use crate::yaml::{self, Diagnostics, Node, Source};

/// `Kind.group`, a group, `*.suffix` or `Kind.*.suffix`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pattern {
    kind: Option<String>,
    group: String,
    has_subgroups: bool,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern, String> {
        let (kind, groups) = match text.starts_with(|first: char| first.is_ascii_uppercase()) {
            true => text.split_once('.').map_or((Some(text), ""), |(kind, groups)| (Some(kind), groups)),
            false => (None, text),
        };
        let group = groups.strip_prefix("*.").unwrap_or(groups);
        let is_kind = kind.is_none_or(|kind| is_dns_word(&kind.to_ascii_lowercase()));
        if !is_kind || !(is_dns_subdomain(group) || kind == Some(text)) {
            return Err(format!("`{text}` names no kind and no group"));
        }
        Ok(Pattern { kind: kind.map(String::from), group: group.into(), has_subgroups: group != groups })
    }
}

impl Pattern {
    pub fn matches(&self, kind: &Kind) -> bool {
        let prefix = kind.group().strip_suffix(&self.group);
        prefix.is_some_and(|prefix| prefix.is_empty() || (self.has_subgroups && prefix.ends_with('.')))
            && self.kind.as_ref().is_none_or(|name| *name == kind.name)
    }

    fn narrowness(&self) -> (bool, bool, usize) {
        (self.kind.is_some(), !self.has_subgroups, self.group.len())
    }
}

/// Of two entries with the same pattern, the later wins.
#[derive(Debug, Clone)]
pub(crate) struct Table<T>(pub Vec<(Pattern, T)>);

impl<T> Table<T> {
    pub fn get(&self, kind: &Kind) -> Option<&T> {
        let matching = self.0.iter().filter(|(pattern, _)| pattern.matches(kind));
        matching.max_by_key(|(pattern, _)| pattern.narrowness()).map(|(_, entry)| entry)
    }
}

/// Read when the first custom kind is judged. An entry is compiled when it is first used.
static ECOSYSTEMS: LazyLock<Table<(Node, OnceLock<Check>)>> = LazyLock::new(|| {
    let documents = yaml::read(&Source::new("health.yaml", include_str!("../health.yaml")));
    let documents = documents.expect("the built-in file is YAML");
    let entries = documents.iter().flat_map(|document| document.map().expect("the built-in file is a map"));
    let entry =
        |it: &yaml::Entry| (it.key.parse().expect("its keys are patterns"), (it.value.clone(), OnceLock::new()));
    Table(entries.map(entry).collect())
});

fn compile(node: &Node, found: &mut Diagnostics) -> Check {
    let [ready, failed] = ["ready", "failed"].map(|key| Compiler::new(found).expression(node.get(key)?));
    Check { ready, failed }
}

/// The built-in check of a well-known custom kind.
pub(crate) fn ecosystem(kind: &Kind) -> Option<&'static Check> {
    if !kind.group().contains('.') || kinds::builtin(kind).is_some() {
        return None;
    }
    let (node, check) = ECOSYSTEMS.get(kind)?;
    Some(check.get_or_init(|| compile(node, &mut Diagnostics::default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_pattern_wins() {
        let patterns = ["A.b.example", "A.*.example", "b.example", "*.b.example", "*.example", "Service", "apps"];
        let table = Table(patterns.map(|text| (text.parse().unwrap(), text)).into());
        for (api_version, kind, expected) in [
            ("b.example/v1", "A", Some("A.b.example")),
            ("c.b.example/v1", "A", Some("A.*.example")),
            ("b.example/v1", "B", Some("b.example")),
            ("c.b.example/v1", "B", Some("*.b.example")),
            ("cb.example/v1", "B", Some("*.example")),
            ("myexample/v1", "B", None),
            ("v1", "Service", Some("Service")),
            ("serving.knative.dev/v1", "Service", None),
            ("apps/v1", "Deployment", Some("apps")),
        ] {
            assert_eq!(table.get(&Kind::new(api_version, kind)).copied(), expected, "{kind} {api_version}");
        }
        for wrong in ["", "*", "a.*.example", "a.example/v1", "A.", "a.example/A", "a.Example"] {
            assert!(wrong.parse::<Pattern>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn every_built_in_entry_compiles_and_reads_only_its_object() {
        for (pattern, (node, _)) in &ECOSYSTEMS.0 {
            let mut found = Diagnostics::default();
            let Check { ready, failed } = compile(node, &mut found);
            assert_eq!(found.into_sorted().len(), 0, "{pattern:?}");
            assert_eq!(node.map().unwrap().len(), 1 + usize::from(failed.is_some()), "{pattern:?}");
            let ready = ready.unwrap_or_else(|| panic!("{pattern:?} has no `ready`"));
            assert!(failed.iter().chain([&ready]).flat_map(|it| &it.reads).all(|read| read.root == "self"));
        }
    }
}
