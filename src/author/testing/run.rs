//! Running the cases of one test file.

use std::sync::Arc;

use super::case::Case;
use super::play::play;
use super::snapshots::Snapshots;
use super::{Options, Report, Verdict};
use crate::rule::Rule;
use crate::rule::files::File;
use crate::yaml::{self, Diagnostic, Diagnostics};

/// Runs the cases of `file` that the options choose, and writes its snapshots if they ask for that.
pub fn run(file: &File, rules: &[Arc<Rule>], options: &Options) -> Report {
    let mut found = Diagnostics::default();
    let documents = found.keep(file.source.clone().and_then(|source| yaml::read(&source))).unwrap_or_default();
    let mut cases: Vec<Case> = Vec::new();
    for document in &documents {
        match Case::parse(document, rules, &mut found) {
            Some(case) if cases.iter().any(|earlier| earlier.name == case.name) => {
                found.push(Diagnostic::error(&case.place, "an earlier case has this name").help("rename one of them"));
            }
            case => cases.extend(case),
        }
    }
    if documents.is_empty() && found.errors() == 0 {
        let error = Diagnostic::error(&yaml::Place::file(&file.path), "this file has no case");
        found.push(error.help("write one with `name`, `parent` and `expect`, or remove the file"));
    }

    let mut snapshots = Snapshots::read(&file.path, options, &mut found);
    let path = file.path.to_string_lossy();
    let is_chosen = |case: &&Case| {
        options.filters.is_empty()
            || options.filters.iter().any(|it| case.name.contains(it) || path.contains(it.trim_start_matches("./")))
    };
    let verdicts = cases.iter().filter(is_chosen).map(|case| Verdict {
        name: case.name.into(),
        failures: play(case, rules, &mut snapshots).unwrap_or_else(|diagnostic| vec![diagnostic.into()]),
    });
    let verdicts = verdicts.collect();
    // A case that could not be read may still want its snapshot.
    if found.errors() == 0 {
        snapshots.keep_only(|name| cases.iter().any(|case| case.has_snapshot(name)));
    }
    let updated = found.keep(snapshots.write()).flatten();
    Report { path: file.path.clone(), mistakes: found.into_sorted(), cases: verdicts, updated }
}
