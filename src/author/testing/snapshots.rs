//! The snapshots of one test file, kept beside it in `NAME.test.snap` as YAML, by the names of their cases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use super::{Failure, Options, shown};
use crate::object::json;
use crate::rule::ENGINE_CONDITIONS;
use crate::rule::files::unreadable;
use crate::yaml::{self, Diagnostic, Diagnostics, Place, Source};

const HEADER: &str = "# Written by `bylaw test --update`.\n";

pub(super) struct Snapshots {
    path: PathBuf,
    update: bool,
    by_case: BTreeMap<String, Value>,
    changed: bool,
}

impl Snapshots {
    pub fn read(test_file: &Path, options: &Options, found: &mut Diagnostics) -> Snapshots {
        let (path, update) = (test_file.with_extension("snap"), options.update);
        let stored = match read(&path) {
            // A damaged file, as after a merge, is what an update is for, unless that would leave some cases out.
            Err(_) if update && options.filters.is_empty() => None,
            Err(error) => {
                found.push(error.help("`bylaw test --update`, with no filter, writes it anew"));
                return Snapshots { path, update: false, changed: false, by_case: BTreeMap::new() };
            }
            Ok(stored) => Some(stored),
        };
        Snapshots { path, update, changed: stored.is_none(), by_case: stored.unwrap_or_default() }
    }

    pub fn compare(&mut self, case: &str, view: &Value, at: &Place) -> Option<Failure> {
        // The engine's own words may change with a release, and that must fail no one's tests.
        let view = &mut view.clone();
        if let Some(Value::Object(conditions)) = view.get_mut("conditions") {
            conditions.retain(|name, _| !ENGINE_CONDITIONS.contains(&name.as_str()));
        }
        let stored = self.by_case.get(case);
        if stored.is_some_and(|stored| json::same(stored, view)) {
            return None;
        }
        if self.update {
            self.by_case.insert(case.into(), view.clone());
            self.changed = true;
            return None;
        }
        let diagnostic = match stored {
            Some(_) => {
                Diagnostic::error(at, format!("the result differs from its snapshot in {}", self.path.display()))
                    .help("if the change is meant, `bylaw test --update` records it")
            }
            None => Diagnostic::error(at, "this case has no snapshot yet").help("`bylaw test --update` records one"),
        };
        Some(Failure { diagnostic, texts: stored.map(|stored| (shown(stored), shown(view))) })
    }

    pub fn keep_only(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let before = self.by_case.len();
        self.by_case.retain(|case, _| is_wanted(case));
        self.changed |= self.by_case.len() < before;
    }

    /// Gives the file's path if it had to change.
    pub fn write(self) -> Result<Option<PathBuf>, Diagnostic> {
        if !self.update || !self.changed {
            return Ok(None);
        }
        let written = match self.by_case.is_empty() {
            true => fs::remove_file(&self.path),
            false => fs::write(&self.path, format!("{HEADER}{}", shown(&self.by_case.into_iter().collect()))),
        };
        written.map_err(|error| Diagnostic::error(&Place::file(&self.path), format!("cannot be written: {error}")))?;
        Ok(Some(self.path))
    }
}

fn read(path: &Path) -> Result<BTreeMap<String, Value>, Diagnostic> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes.map_err(|error| unreadable(path, &error))?,
    };
    let documents = yaml::read(&Source::decode(path, &bytes)?)?;
    let entries = documents.first().map_or(Ok(&[][..]), |document| document.map())?;
    Ok(entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect())
}
