//! `*.test.yaml` files: cases that give a parent and say what the planner should make of it.

mod applying;
mod case;
mod expect;
pub(crate) mod export;
mod judge;
mod matching;
mod play;
mod result;
mod run;
mod simulation;
mod snapshots;
mod step;

use std::io;
use std::path::{Path, PathBuf};

pub use case::CASE;
pub use run::run;

use crate::rule::files::{self, File, Sort};
use crate::yaml::{self, Diagnostic};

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

/// A value as it is shown in a difference.
fn shown(value: &serde_json::Value) -> String {
    yaml::write(value).unwrap_or_else(|_| format!("{value:#}\n"))
}
