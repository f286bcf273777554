//! Reading the rules' files again when they have changed, once they are at rest.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::file_events::{FileEvents, Prompt};
use crate::rule::RuleSet;
use crate::rule::files::{self, File, Sort};

/// How long the files must stay the same.
const REST: Duration = Duration::from_millis(60);
/// The same, if one of them is gone or has lost its end, as in the middle of a save.
const LONG_REST: Duration = Duration::from_millis(600);

pub struct Reloader {
    path: PathBuf,
    set: RuleSet,
    events: FileEvents,
}

pub struct Reload {
    pub set: RuleSet,
    pub integrity: Integrity,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Integrity {
    Whole,
    /// A file may be half written.
    MayBeCut,
}

/// One reading of the files.
struct Snapshot {
    files: Vec<File>,
    /// Whether they are in a ConfigMap's volume, where the kubelet replaces all at once.
    is_atomic: bool,
}

impl Reloader {
    /// Starts to watch `path`, where `set` was last read.
    pub async fn start(path: PathBuf, set: RuleSet) -> Reloader {
        Reloader { events: FileEvents::start(path.clone()).await, path, set }
    }

    /// Waits for the files to change, and loads them.
    pub async fn next(&mut self) -> Reload {
        loop {
            let prompt = self.events.next().await;
            let Some((files, integrity)) = changed_at_rest(&self.set.files, || read(&self.path)).await else {
                // Keeps a busy neighbour of the rules from keeping us busy.
                sleep(REST).await;
                continue;
            };
            // A folder that was replaced has lost its watch.
            let was_unreadable = self.set.files.iter().any(|file| file.path == self.path && file.source.is_err());
            if prompt == Prompt::Poll || was_unreadable {
                // Polling makes up for a failure.
                let _ = self.events.rewatch().await;
            }
            let (old, new) = (self.set.clone(), files.clone());
            match spawn_blocking(move || old.update(new)).await {
                Ok(set) => self.set = set,
                Err(error) => {
                    tracing::error!(%error, "loading the rules panicked, which is a bug in bylaw");
                    self.set.files = files;
                }
            }
            return Reload { set: self.set.clone(), integrity };
        }
    }
}

/// Reads until the files have stayed the same for long enough. None if they are, or are again, as `known`.
async fn changed_at_rest<F>(known: &[File], read: impl Fn() -> F) -> Option<(Vec<File>, Integrity)>
where
    F: Future<Output = Snapshot>,
{
    let (mut last, mut since) = (read().await, Instant::now());
    while last.files != known {
        let may_be_cut = !last.is_atomic && known.iter().any(|old| is_cut(old, &last.files));
        let (integrity, rest) = if may_be_cut { (Integrity::MayBeCut, LONG_REST) } else { (Integrity::Whole, REST) };
        if since.elapsed() >= rest {
            return Some((last.files, integrity));
        }
        sleep(REST).await;
        let again = read().await;
        if again.files != last.files {
            since = Instant::now();
        }
        last = again;
    }
    None
}

/// Reads the files off the runtime's thread. A folder that cannot be read counts as one broken file, so that all its
/// rules run on.
async fn read(path: &Path) -> Snapshot {
    let root = path.to_owned();
    let read = move || {
        let files = files::read(&root, Sort::Rules)?;
        Ok(Snapshot { files, is_atomic: root.join("..data").exists() })
    };
    spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
        let broken = File { path: path.into(), source: Err(files::unreadable(path, &error)) };
        Snapshot { files: vec![broken], is_atomic: false }
    })
}

/// Whether the file is gone, or is shorter and no longer ends as it did.
fn is_cut(old: &File, files: &[File]) -> bool {
    let Some(new) = files.iter().find(|new| new.path == old.path) else { return true };
    let (Ok(old), Ok(new)) = (&old.source, &new.source) else { return false };
    let (old, new) = (old.text.trim_end(), new.text.trim_end());
    new.len() < old.len() && (old.starts_with(new) || old.lines().last() != new.lines().last())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Source;

    const KNOWN: &str = "a: 1\nb: 2\n";

    fn file(text: &str) -> File {
        File { path: "a.yaml".into(), source: Ok(Source::new("a.yaml", text)) }
    }

    #[test]
    fn a_file_is_cut_when_it_has_lost_its_end_but_not_when_it_has_lost_a_middle() {
        let old = file("a: 1\nx: 0\nb: 2\nx: 0\n");
        for (text, cut) in [("", true), ("a: 1\nx: 0\n", true), ("a: 3\nx: 0\nb", true), ("b: 2\nx: 0\n", false)] {
            assert_eq!(is_cut(&old, &[file(text)]), cut, "{text:?}");
        }
        assert!(is_cut(&old, &[]));
    }

    /// Saves each text at its millisecond. Returns the millisecond at which the last is taken, and as what.
    async fn taken(saves: &[(u128, &str)], is_atomic: bool) -> Option<(u128, Integrity)> {
        let began = Instant::now();
        let saved = || file(saves.iter().rfind(|(at, _)| *at <= began.elapsed().as_millis()).unwrap().1);
        let read = || std::future::ready(Snapshot { files: vec![saved()], is_atomic });
        let (files, integrity) = changed_at_rest(&[file(KNOWN)], read).await?;
        assert!(files == [file(saves.last().unwrap().1)]);
        Some((began.elapsed().as_millis(), integrity))
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_is_taken_after_a_rest_which_each_further_change_starts_again() {
        assert_eq!(taken(&[(0, "a: 3\nb: 2\n")], false).await, Some((60, Integrity::Whole)));
        let saves = [(0, "a: 3\nb: 2\n"), (50, "a: 4\nb: 2\n"), (110, "a: 5\nb: 2\n")];
        assert_eq!(taken(&saves, false).await, Some((180, Integrity::Whole)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_that_lost_its_end_rests_longer_unless_the_kubelet_wrote_it() {
        assert_eq!(taken(&[(0, "a: 1\n")], false).await, Some((600, Integrity::MayBeCut)));
        assert_eq!(taken(&[(0, "a: 1\n")], true).await, Some((60, Integrity::Whole)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_save_is_taken_whole_or_not_at_all_if_it_changed_nothing() {
        assert_eq!(taken(&[(0, ""), (500, "a: 3\nb: 2\n")], false).await, Some((600, Integrity::Whole)));
        assert_eq!(taken(&[(0, ""), (500, KNOWN)], false).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_behind_a_link_is_found_by_the_next_poll() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let target = elsewhere.path().join("a.yaml");
        std::fs::write(&target, KNOWN).unwrap();
        std::os::unix::fs::symlink(&target, folder.path().join("a.yaml")).unwrap();
        let mut reloader = Reloader::start(folder.path().into(), crate::rule::load(folder.path())).await;
        assert!(tokio::time::timeout(Duration::from_secs(60), reloader.next()).await.is_err());

        std::fs::write(&target, "a: 3\nb: 2\n").unwrap();
        let reload = tokio::time::timeout(Duration::from_secs(5) + 2 * REST, reloader.next()).await.unwrap();
        assert_eq!(reload.integrity, Integrity::Whole);
    }
}
