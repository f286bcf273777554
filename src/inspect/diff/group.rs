//! Telling once what happens alike to many parents.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::{Change, Field, Problem};

/// Changes that do the same to the same fields of one child.
pub struct Group<'a> {
    pub changes: Vec<&'a Change>,
}

impl<'a> Group<'a> {
    pub fn parents(&self) -> Vec<&'a str> {
        let mut parents: Vec<&str> = self.changes.iter().map(|change| change.parent.as_str()).collect();
        parents.dedup();
        parents
    }

    /// The distinct changes of the field at this index, each with the objects that have it; the commonest first.
    pub fn values(&self, index: usize) -> Vec<(&'a Field, Vec<&'a Change>)> {
        let values = |change: &Change| format!("{} {}", change.fields[index].before, change.fields[index].after);
        let mut distinct = gather(self.changes.iter().map(|change| (values(change), *change)));
        distinct.sort_by_key(|changes| std::cmp::Reverse(changes.len()));
        distinct.into_iter().map(|changes| (&changes[0].fields[index], changes)).collect()
    }
}

pub fn groups(changes: &[Change]) -> Vec<Group<'_>> {
    let mut groups: BTreeMap<_, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        let paths: Vec<&str> = change.fields.iter().map(|field| field.path.as_str()).collect();
        let key = (change.id.is_none(), change.action, &change.id, &change.kind, change.restarts_pods, paths);
        groups.entry(key).or_default().push(change);
    }
    groups.into_values().map(|changes| Group { changes }).collect()
}

/// Problems that read the same but for their parent's name and namespace.
pub fn problem_groups(problems: &[Problem]) -> Vec<Vec<&Problem>> {
    let nameless = |problem: &Problem| {
        let (namespace, name) = problem.parent.split_once('/').unwrap_or(("", &problem.parent));
        let forms = [
            format!("{namespace}/{name}"),
            format!("\"{name}\""),
            format!(" {name} "),
            format!("\"{name}-"),
            format!(" {name}-"),
        ];
        forms.iter().fold(problem.message.clone(), |message, form| message.replace(form, " "))
    };
    gather(problems.iter().map(|problem| ((&problem.reason, nameless(problem)), problem)))
}

/// The items with equal keys, in the order in which each key first comes.
pub(super) fn gather<K: Eq + Hash, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let (mut places, mut gathered) = (HashMap::new(), Vec::<Vec<T>>::new());
    for (key, item) in items {
        let place = *places.entry(key).or_insert(gathered.len());
        gathered.resize_with(gathered.len().max(place + 1), Vec::new);
        gathered[place].push(item);
    }
    gathered
}
