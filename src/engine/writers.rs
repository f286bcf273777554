//! How a rule's file is being written: whether a writer holds it open, and whether it was written where it stands.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::rule::files::Sort;

/// A draft that is renamed into place was written within this time of its making.
const DRAFTING: Duration = Duration::from_millis(100);
/// How long a write counts as a sign of a writer that `/proc` does not show. A change by path is followed by no closing.
const UNSEEN_WRITER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Saving {
    /// In one step, by a rename or by the kubelet.
    Replaced,
    /// Written where it stands, and closed.
    InPlace,
    /// A writer holds it open.
    Open,
}

/// What the file system's events have told of each file, by its real path, and when it was last written.
#[derive(Default)]
pub struct Writers(Mutex<HashMap<PathBuf, (Saving, Instant)>>);

impl Writers {
    pub fn note(&self, event: &Event) {
        let mut files = self.0.lock();
        if event.need_rescan() {
            // A closing may be among the lost events.
            files.values_mut().for_each(|(saving, _)| *saving = Saving::InPlace);
        }
        for path in &event.paths {
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) if Sort::of(path) == Some(Sort::Rules) => {
                    // Only inotify tells of the closing.
                    let saving = if cfg!(target_os = "linux") { Saving::Open } else { Saving::InPlace };
                    files.insert(entry(path), (saving, Instant::now()));
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write)) => {
                    files.entry(entry(path)).and_modify(|(saving, _)| *saving = Saving::InPlace);
                }
                EventKind::Modify(ModifyKind::Name(_)) | EventKind::Remove(_) => {
                    let moved = entry(path);
                    files.retain(|file, _| !file.starts_with(&moved));
                }
                _ => {}
            }
        }
    }

    /// How each of these files was saved. Blocks.
    pub fn of(&self, paths: &[&Path]) -> Vec<Saving> {
        let open = if paths.is_empty() { HashSet::new() } else { open_for_writing() };
        let saving = |path: &&Path| {
            let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
            match self.0.lock().get(&real) {
                _ if open.contains(&real) => Saving::Open,
                Some((Saving::Open, written)) if written.elapsed() >= UNSEEN_WRITER => Saving::InPlace,
                Some((told, _)) => *told,
                None if rewritten(path).is_some() => Saving::InPlace,
                None => Saving::Replaced,
            }
        };
        paths.iter().map(saving).collect()
    }
}

/// How long ago the file was last written, if that was not as part of its making.
pub fn rewritten(path: &Path) -> Option<Duration> {
    let metadata = fs::metadata(path).ok()?;
    let modified = metadata.modified().ok()?;
    let lag = modified.duration_since(metadata.created().ok()?).ok()?;
    (lag > DRAFTING).then(|| modified.elapsed().unwrap_or_default())
}

/// The real path of an entry of a folder, which need not exist any more.
fn entry(path: &Path) -> PathBuf {
    let real = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    real().unwrap_or_else(|| path.into())
}

/// The files that processes hold open for writing, as far as Linux shows them to this one. No event tells of a writer
/// that began before the watch, or that writes behind a link.
fn open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let processes =
        entries("/proc".into()).filter(|it| it.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let descriptors = processes.flat_map(|process| entries(process.path().join("fd")));
    // The link's own mode is that of the descriptor.
    let writable = descriptors.filter(|link| link.metadata().is_ok_and(|it| it.permissions().mode() & 0o200 != 0));
    writable.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use notify::event::{DataChange, RenameMode};

    use super::*;

    #[test]
    fn a_file_is_open_from_a_write_until_it_is_closed_or_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (path, writers) = (folder.path().join("a.yaml"), Writers::default());
        let write = EventKind::Modify(ModifyKind::Data(DataChange::Any));
        for (kind, wanted) in [
            (write, Saving::Open),
            (EventKind::Access(AccessKind::Close(AccessMode::Write)), Saving::InPlace),
            (write, Saving::Open),
            (EventKind::Modify(ModifyKind::Name(RenameMode::To)), Saving::Replaced),
        ] {
            writers.note(&Event::new(kind).add_path(path.clone()));
            assert_eq!(writers.of(&[&entry(&path)]), [wanted], "after {kind:?}");
        }
    }

    #[test]
    fn a_writer_of_which_no_event_told_is_found_and_a_reader_is_none() {
        let (written, read) = (tempfile::NamedTempFile::new().unwrap(), Path::new("Cargo.toml"));
        let _reader = fs::File::open(read).unwrap();
        let found = Writers::default().of(&[written.path(), read]);
        assert!(found[0] == Saving::Open && found[1] != Saving::Open, "{found:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_no_closing_follows_ends_in_time_unless_its_writer_is_seen() {
        let (file, path) = tempfile::Builder::new().prefix("a").suffix(".yaml").tempfile().unwrap().into_parts();
        let (unheld, writers) = (path.with_extension("other.yaml"), Writers::default());
        let write = Event::new(EventKind::Modify(ModifyKind::Data(DataChange::Any)));
        writers.note(&write.add_path(path.to_path_buf()).add_path(unheld.clone()));
        for wanted in [Saving::Open, Saving::InPlace] {
            tokio::time::advance(UNSEEN_WRITER / 2).await;
            assert_eq!(writers.of(&[&path, &entry(&unheld)]), [Saving::Open, wanted]);
        }
        drop(file);
    }
}
