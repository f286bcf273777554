//! Following what a template reads back through the rule's vars.

use std::collections::HashSet;

use crate::rule::Rule;
use crate::rule::late::var;
use crate::template::Read;

/// The reads, with each read of a var replaced by what that part of the var reads. Mere tests are left out.
pub(super) fn behind_vars<'a>(rule: &'a Rule, mut reads: Vec<&'a Read>) -> Vec<&'a Read> {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    while let Some(read) = reads.pop() {
        if read.tested || !seen.insert(std::ptr::from_ref(read)) {
            continue;
        }
        match var(rule, read) {
            Some((tree, _)) => reads.extend(tree.reads()),
            None => sources.push(read),
        }
    }
    sources
}

/// The keys that are read below the parent's `metadata`, under either of its names.
pub(super) fn in_parent_metadata(read: &Read) -> Option<&[Option<String>]> {
    match (read.root.as_str(), read.key(0)) {
        ("metadata", _) => Some(&read.path),
        ("parent", Some("metadata")) => Some(&read.path[1..]),
        _ => None,
    }
}
