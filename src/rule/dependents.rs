//! Which children and patches depend on which, and so must go first.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// How many links are taken from a record, which others may be able to edit.
const MAX_INHERITED: usize = 1000;

/// For each id, those that come `after` it or read it, with nothing but vars and lookups between.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dependents(BTreeMap<String, BTreeSet<String>>);

impl Dependents {
    pub fn add(&mut self, needed: String, dependent: String) {
        self.0.entry(needed).or_default().insert(dependent);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All that depend on this id, at any remove.
    pub fn of(&self, id: &str) -> BTreeSet<&str> {
        let (mut found, mut open) = (BTreeSet::new(), vec![id]);
        while let Some(next) = open.pop() {
            let direct = self.0.get(next).into_iter().flatten().map(String::as_str);
            for dependent in direct {
                if found.insert(dependent) {
                    open.push(dependent);
                }
            }
        }
        found
    }

    /// Adds the earlier links that have an end which `lingers`: it has left the rule, and has yet to go.
    pub fn inherit(&mut self, earlier: &Dependents, lingers: impl Fn(&str) -> bool) {
        let links = earlier.0.iter().flat_map(|(needed, all)| all.iter().map(move |dependent| (needed, dependent)));
        for (needed, dependent) in links.filter(|(a, b)| lingers(a) || lingers(b)).take(MAX_INHERITED) {
            // In a cycle, each would wait for the other.
            if needed != dependent && !self.of(dependent).contains(needed.as_str()) {
                self.add(needed.clone(), dependent.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(text: &str) -> Dependents {
        let mut links = Dependents::default();
        text.split(' ').filter_map(|link| link.split_once('<')).for_each(|(a, b)| links.add(a.into(), b.into()));
        links
    }

    #[test]
    fn only_the_links_of_what_lingers_are_inherited_and_never_into_a_cycle() {
        for (now, earlier, of_a) in [
            ("a<b b<c", "", "b c"),
            ("", "a<b", ""),
            ("", "a<old old<b", "b old"),
            ("b<a", "a<old old<b old<old", "old"),
        ] {
            let mut dependents = links(now);
            dependents.inherit(&links(earlier), |id| id == "old");
            assert_eq!(Vec::from_iter(dependents.of("a")).join(" "), of_a, "{now} after {earlier}");
        }
    }
}
