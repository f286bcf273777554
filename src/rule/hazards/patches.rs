//! The warning about a patch that reads a field which it sets.

use std::collections::HashSet;

use crate::rule::late::var;
use crate::rule::{Find, Patch, Rule, reads};
use crate::template::{Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

const ADDRESS: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];

pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    for (step, patch) in rule.patches() {
        let (mut open, mut seen) = (reads::of_step(step), HashSet::new());
        while let Some(read) = open.pop() {
            if is_test_of_absence(read) || !seen.insert(std::ptr::from_ref(read)) {
                continue;
            }
            open.extend(var(rule, read).into_iter().flat_map(|(tree, _)| tree.reads()));
            if path_in_target(rule, patch, read).is_some_and(|path| sets(&patch.template, &path)) {
                let message = format!(
                    "`{}` sets `{}` and reads it, but a patch does not see its own fields, so the parent may stall",
                    step.label(),
                    read.spelling()
                );
                let help = "set another field, or test only whether this one `is none`";
                found.push(Diagnostic::warning(&read.place_of(read.path.len()), message).help(help));
                break;
            }
        }
    }
}

/// A patch that fills a gap gives the same when it does not see what it has put there.
fn is_test_of_absence(read: &Read) -> bool {
    let (text, negation) = (read.place.text(), format!("not {}", read.root));
    read.tested && ["is none", "is undefined", "is not defined", &negation].iter().any(|words| text.contains(words))
}

/// The keys that are read, as far as they are literal, if the object is sure to be the patch's target.
fn path_in_target<'r>(rule: &Rule, patch: &Patch, read: &'r Read) -> Option<Vec<&'r str>> {
    let keys = read.path.iter().map_while(Option::as_deref);
    match read.root.as_str() {
        "parent" if patch.is_of_parent => Some(keys.collect()),
        root @ ("metadata" | "spec") if patch.is_of_parent => Some([root].into_iter().chain(keys).collect()),
        "lookups" => {
            let (_, lookup) = rule.lookups().find(|(step, _)| read.key(0) == Some(&step.id))?;
            let Find::Name { name, .. } = &lookup.find else { return None };
            let namespace = patch.template.get("metadata").and_then(|metadata| metadata.get("namespace"));
            let is_alike =
                |a: Option<&Tree>, b: Option<&Tree>| a.map(|it| it.place().text()) == b.map(|it| it.place().text());
            let is_target = lookup.target.kind.same_as(&patch.lookup.target.kind)
                && is_alike(Some(name), patch.name())
                && is_alike(lookup.namespace.as_ref(), namespace);
            is_target.then(|| keys.skip(1).collect())
        }
        _ => None,
    }
}

/// Whether the template writes a value at this path. A list of maps may be merged by key, and so set only in part.
fn sets(template: &Tree, path: &[&str]) -> bool {
    let mut tree = template;
    for key in path {
        match tree.get(key) {
            Some(inner) => tree = inner,
            None => return false,
        }
    }
    let is_value = |tree: &Tree| !matches!(tree, Tree::Map(_));
    !ADDRESS.contains(&path)
        && if let Tree::List(items, _) = tree { items.iter().all(is_value) } else { is_value(tree) }
}
