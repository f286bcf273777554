//! Reading the CRDs that `bylaw check --crds` is given.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::input::read_objects_among_others;
use crate::rule::custom::Catalog;
use crate::rule::files::unreadable;
use crate::yaml::{Diagnostic, Diagnostics, Node, Place};

const API_VERSION: &str = "apiextensions.k8s.io/v1";

/// Other objects are skipped, so a project's whole install manifest will do.
pub fn read(paths: &[PathBuf], found: &mut Diagnostics) -> Catalog {
    let mut catalog = Catalog::default();
    for path in paths {
        let (mut files, mut crds, errors) = (Vec::new(), Vec::new(), found.errors());
        found.keep(list(path, &mut HashSet::new(), &mut files));
        for file in files {
            let objects = found.keep(read_objects_among_others(&file)).unwrap_or_default();
            crds.extend(objects.into_iter().filter(|it| text(it, &["kind"]) == Some("CustomResourceDefinition")));
        }
        if crds.is_empty() && found.errors() == errors {
            let error = Diagnostic::error(&Place::file(path), "there is no CustomResourceDefinition here");
            found.push(error.help("name a file or a folder that has some, or `-` for `kubectl get crds -o yaml`"));
        }
        crds.iter().filter(|crd| found.keep(usable(crd)).is_some()).for_each(|crd| catalog.add(crd.to_json()));
    }
    catalog
}

fn list(path: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let explain = |error| unreadable(path, &error);
    if !seen.insert(fs::canonicalize(path).map_err(explain)?) {
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(explain)?;
    entries.retain(|entry| {
        let has_ending = |ending: &&str| entry.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
        let is_hidden = entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden && (entry.is_dir() || ["yaml", "yml", "json"].iter().any(has_ending))
    });
    entries.sort();
    entries.iter().try_for_each(|entry| list(entry, seen, files))
}

fn text<'n>(node: &'n Node, keys: &[&str]) -> Option<&'n str> {
    node.at(keys)?.as_str()
}

fn usable(crd: &Node) -> Result<(), Diagnostic> {
    let place = &crd.get("kind").unwrap_or(crd).place;
    let skipped = |why: String| Diagnostic::warning(place, format!("this CRD is skipped: {why}"));
    if text(crd, &["apiVersion"]) != Some(API_VERSION) {
        return Err(skipped(format!("it is not of {API_VERSION}")).help("take it from a newer release of its project"));
    }
    let needed: [&[&str]; 4] =
        [&["spec", "group"], &["spec", "names", "kind"], &["spec", "names", "plural"], &["spec", "versions"]];
    match needed.iter().find(|keys| crd.at(keys).is_none_or(Node::is_null)) {
        Some(keys) => {
            Err(skipped(format!("it has no `{}`", keys.join("."))).help("name whole CRDs, not patches of them"))
        }
        None => Ok(()),
    }
}
