//! What the file system says of a chart's files. That tells whether they have changed, without reading any.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// More than a chart may have, so that a path which names the wrong folder costs little.
const MAX_ENTRIES: usize = 20_000;

#[derive(Debug, Clone)]
pub(crate) struct Listing {
    pub path: PathBuf,
    pub form: Form,
    /// By their paths from `path`. An archive is one file, whose path is empty.
    pub files: BTreeMap<PathBuf, Stat>,
    /// How long ago a file was last written, added or removed.
    pub age: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// There is nothing, or a folder with no Chart.yaml.
    Absent,
    Archive,
    Folder,
    /// In a ConfigMap's volume, where the kubelet replaces all files at once.
    Mounted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stat {
    pub size: u64,
    pub inode: u64,
    /// Unlike the time of modification, no copy can preserve it.
    pub changed: (i64, i64),
}

impl PartialEq for Listing {
    fn eq(&self, other: &Listing) -> bool {
        (&self.path, self.form, &self.files) == (&other.path, other.form, &other.files)
    }
}

impl Listing {
    pub fn of(path: PathBuf) -> Listing {
        let mut listing = Listing { path, form: Form::Absent, files: BTreeMap::new(), age: Duration::MAX };
        let Ok(real) = fs::canonicalize(&listing.path) else { return listing };
        let real = fs::canonicalize(real.join("..data")).unwrap_or(real);
        if !is_there(&real) {
            return listing;
        }
        listing.form = match real.iter().any(|name| name.as_encoded_bytes().starts_with(b"..")) {
            true => Form::Mounted,
            false if real.is_dir() => Form::Folder,
            false => Form::Archive,
        };
        let (mut pending, mut seen) = (vec![(real, PathBuf::new())], HashSet::new());
        while let Some((real, name)) = pending.pop().filter(|_| listing.files.len() + seen.len() < MAX_ENTRIES) {
            let Ok(metadata) = fs::metadata(&real) else { continue };
            let age = metadata.modified().ok().and_then(|moment| moment.elapsed().ok());
            listing.age = listing.age.min(age.unwrap_or_default());
            if !metadata.is_dir() {
                listing.files.insert(name, Stat::of(&metadata));
            } else if seen.insert((metadata.dev(), metadata.ino())) {
                let inner = fs::read_dir(&real).into_iter().flatten().flatten().map(|entry| entry.file_name());
                let inner = inner.filter(|inner| !is_scratch(&inner.to_string_lossy()));
                pending.extend(inner.map(|inner| (real.join(&inner), name.join(&inner))));
            }
        }
        listing
    }

    /// The whole path of each file that is not as in `old`.
    pub fn changed_since<'a>(&'a self, old: Option<&'a Listing>) -> impl Iterator<Item = PathBuf> + 'a {
        let changed = self.files.iter().filter(move |(name, it)| old.and_then(|old| old.files.get(*name)) != Some(it));
        changed.map(|(name, _)| self.path.iter().chain(name).collect())
    }
}

impl Stat {
    fn of(metadata: &Metadata) -> Stat {
        Stat { size: metadata.len(), inode: metadata.ino(), changed: (metadata.ctime(), metadata.ctime_nsec()) }
    }
}

/// Whether the path has what may be a chart.
pub(super) fn is_there(path: &Path) -> bool {
    path.is_file() || path.join("Chart.yaml").exists()
}

/// What editors and Git keep beside a chart's files. It comes and goes, and may be held open for hours.
fn is_scratch(name: &str) -> bool {
    let is_swap = name.starts_with('.') && name.rsplit('.').next().is_some_and(|it| it.starts_with("sw"));
    is_swap || name == ".git" || name.starts_with(".#") || name.ends_with('~')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_changes_with_a_charts_files_and_not_with_an_editors() {
        let folder = tempfile::tempdir().unwrap();
        let (list, path) = (|| Listing::of(folder.path().into()), |name: &str| folder.path().join(name));
        fs::create_dir(path("templates")).unwrap();
        std::os::unix::fs::symlink("..", path("templates/loop")).unwrap();
        assert_eq!(list().form, Form::Absent);
        for (name, counts) in [
            ("Chart.yaml", true),
            ("templates/a.yaml", true),
            (".helmignore", true),
            ("templates/.a.yaml.swp", false),
            ("values.yaml~", false),
        ] {
            let before = list();
            fs::write(path(name), "").unwrap();
            let changed = Vec::from_iter(list().changed_since(Some(&before)));
            assert_eq!(changed, Vec::from_iter(counts.then(|| path(name))));
        }
        let archive = Listing::of(path("Chart.yaml"));
        assert_eq!((archive.form, archive.changed_since(None).all(|it| it.is_file())), (Form::Archive, true));
    }
}
