//! Finding and reading the files of a rules folder.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::yaml::{Diagnostic, MAX_FILE_BYTES, Place, Source};

/// One file as it was read.
#[derive(Debug, Clone)]
pub struct File {
    pub path: PathBuf,
    pub source: Result<Arc<Source>, Diagnostic>,
}

impl PartialEq for File {
    fn eq(&self, other: &File) -> bool {
        self.path == other.path && self.source.as_ref().ok() == other.source.as_ref().ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Rules,
    Tests,
}

impl Sort {
    pub fn of(path: &Path) -> Option<Sort> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let stem = name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml"))?;
        Some(if stem.ends_with(".test") { Sort::Tests } else { Sort::Rules })
    }
}

/// The files of this sort under `root`, in path order; or `root` itself, if it is a file.
pub fn read(root: &Path, sort: Sort) -> io::Result<Vec<File>> {
    if !fs::metadata(root)?.is_dir() {
        return Ok(vec![read_file(root, root)]);
    }
    if is_chart(root) {
        return Err(io::Error::other(
            "it is a chart, whose files are no rules; `bylaw new KIND --from` makes one for it",
        ));
    }
    loop {
        // The kubelet swaps `..data` to change all files at once; reading through it gives one version of them.
        let version = || fs::canonicalize(root.join("..data")).ok();
        let before = version();
        let mut files = Vec::new();
        let walked = walk(before.as_deref().unwrap_or(root), root, sort, &mut HashSet::new(), &mut files);
        if version() == before {
            files.sort_by(|a, b| a.path.cmp(&b.path));
            return walked.map(|()| files);
        }
    }
}

/// The files of several roots, in path order. One that an earlier root has too, under whatever path, is left out.
pub(crate) fn unite(mut of_roots: Vec<Vec<File>>) -> Vec<File> {
    if of_roots.len() == 1 {
        return of_roots.remove(0);
    }
    let real = |file: &File| fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone());
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for mut files in of_roots {
        files.retain(|file| !seen.contains(&real(file)));
        seen.extend(files.iter().map(real));
        all.extend(files);
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    all.dedup_by(|a, b| a.path == b.path);
    all
}

fn walk(real: &Path, shown: &Path, sort: Sort, seen: &mut HashSet<PathBuf>, files: &mut Vec<File>) -> io::Result<()> {
    if !seen.insert(fs::canonicalize(real)?) {
        return Ok(());
    }
    for entry in fs::read_dir(real)? {
        let name = entry?.file_name();
        let (real, shown) = (real.join(&name), shown.join(&name));
        if name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if real.is_dir() {
            if is_chart(&real) {
                continue;
            }
            let version = fs::canonicalize(real.join("..data")).unwrap_or(real);
            if let Err(error) = walk(&version, &shown, sort, seen, files) {
                files.push(File { source: Err(unreadable(&shown, &error)), path: shown });
            }
        } else if Sort::of(&shown) == Some(sort) {
            files.push(read_file(&real, &shown));
        }
    }
    Ok(())
}

/// A rule for a kind named Chart may be in a Chart.yaml too.
fn is_chart(folder: &Path) -> bool {
    let path = folder.join("Chart.yaml");
    let is_rule = |text: &str| text.lines().any(|line| line.starts_with("watch:") || line.starts_with("library:"));
    path.is_file() && !read_file(&path, &path).source.is_ok_and(|source| is_rule(&source.text))
}

fn read_file(real: &Path, shown: &Path) -> File {
    let mut bytes = Vec::new();
    let read = fs::File::open(real).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let source = match read {
        Err(error) => Err(unreadable(shown, &error)),
        Ok(size) if size > MAX_FILE_BYTES => {
            let message = format!("the file is past the limit of {} MiB", MAX_FILE_BYTES >> 20);
            Err(Diagnostic::error(&Place::file(shown), message).help("split it, or read large data with a lookup"))
        }
        Ok(_) => Source::decode(shown, &bytes),
    };
    File { path: shown.into(), source }
}

pub fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(&Place::file(path), format!("cannot be read: {error}"))
}
