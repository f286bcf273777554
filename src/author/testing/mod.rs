//! `*.test.yaml` files: cases that give a parent and say what the planner should make of it.

mod case;
mod expect;
mod matching;
mod result;
mod snapshots;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use case::CASE;

use crate::rule::Rule;
use crate::rule::files::{self, File, Sort};
use crate::yaml::{self, Diagnostic, Diagnostics};
use case::Case;
use snapshots::Snapshots;

pub struct Options<'a> {
    /// Only cases with one of these in their name or path run; all when there is none.
    pub filters: &'a [String],
    /// Whether snapshots are written, and not compared.
    pub update: bool,
}

/// What came of one file.
pub struct Report {
    pub path: PathBuf,
    /// What is wrong with the file itself.
    pub mistakes: Vec<Diagnostic>,
    pub cases: Vec<Verdict>,
    /// The file of snapshots, if it was written.
    pub updated: Option<PathBuf>,
}

pub struct Verdict {
    pub name: String,
    /// None if the case passed.
    pub failures: Vec<Failure>,
}

pub struct Failure {
    pub diagnostic: Diagnostic,
    /// What was expected and what was found, as YAML.
    pub texts: Option<(String, String)>,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure { diagnostic, texts: None }
    }
}

/// The test files of a rules folder; of one rule file, the `*.test.yaml` beside it.
pub fn find(rules: &Path) -> io::Result<Vec<File>> {
    if rules.is_dir() {
        return files::read(rules, Sort::Tests);
    }
    let beside = ["test.yaml", "test.yml"].map(|ending| rules.with_extension(ending));
    beside.iter().find(|path| path.is_file()).map_or(Ok(Vec::new()), |path| files::read(path, Sort::Tests))
}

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
        options.filters.is_empty() || options.filters.iter().any(|it| case.name.contains(it) || path.contains(it))
    };
    let verdicts = cases.iter().filter(is_chosen).map(|case| Verdict {
        name: case.name.into(),
        failures: match result::of(case, rules) {
            Ok(result) => case.expect.judge(case, &result, &mut snapshots),
            Err(diagnostic) => vec![diagnostic.into()],
        },
    });
    let verdicts = verdicts.collect();
    // A case that could not be read may still want its snapshot.
    if found.errors() == 0 {
        snapshots.keep_only(|name| cases.iter().any(|case| case.name == name && case.expect.has_snapshot()));
    }
    let updated = found.keep(snapshots.write()).flatten();
    Report { path: file.path.clone(), mistakes: found.into_sorted(), cases: verdicts, updated }
}

/// A value as it is shown in a difference.
fn shown(value: &serde_json::Value) -> String {
    yaml::write(value).unwrap_or_else(|_| format!("{value:#}\n"))
}
