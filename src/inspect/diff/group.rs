//! Telling once what happens alike to many parents.

use std::collections::{BTreeMap, HashMap};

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
        let mut distinct = gather(self.changes.iter().copied(), values);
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

/// Problems that differ only in their parent's name and namespace.
pub fn problem_groups(problems: &[Problem]) -> Vec<Vec<&Problem>> {
    gather(problems, |problem| {
        let words = problem.message.split(|c: char| !c.is_alphanumeric());
        let own: Vec<&str> = problem.parent.split(|c: char| !c.is_alphanumeric()).collect();
        words.filter(|word| !own.contains(word)).collect::<Vec<_>>().join(" ")
    })
}

/// The items with equal keys, in the order in which each key first comes.
fn gather<'a, T>(items: impl IntoIterator<Item = &'a T>, key: impl Fn(&T) -> String) -> Vec<Vec<&'a T>> {
    let (mut places, mut gathered) = (HashMap::new(), Vec::<Vec<&T>>::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(gathered.len());
        gathered.resize_with(gathered.len().max(place + 1), Vec::new);
        gathered[place].push(item);
    }
    gathered
}
