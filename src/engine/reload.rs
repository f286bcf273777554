//! Noticing that the rules' files have changed, and reading them once they are at rest.
//!
//! Events only prompt a look: what counts is the content. A ConfigMap's update names no file in its events.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::rule::RuleSet;
use crate::rule::files::{self, File, Sort};

/// How long the files must stay the same.
const REST: Duration = Duration::from_millis(60);
/// The same, if one of them is gone or has lost its end, as in the middle of a save.
const LONG_REST: Duration = Duration::from_millis(600);
/// For changes that raise no event, as behind a link or on a network file system.
const POLL: Duration = Duration::from_secs(5);
const POLL_WITHOUT_EVENTS: Duration = Duration::from_millis(500);

pub struct Reloader {
    path: PathBuf,
    set: RuleSet,
    stirred: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
}

pub struct Reload {
    pub set: RuleSet,
    /// Whether a file may be half written.
    pub may_be_cut: bool,
}

impl Reloader {
    /// `set` is what was last read at `path`.
    pub fn new(path: &Path, set: RuleSet) -> Reloader {
        let stirred = Arc::new(Notify::new());
        stirred.notify_one();
        let watcher = watch(path, stirred.clone())
            .inspect_err(|error| tracing::warn!(%error, "the rules cannot be watched, and are polled instead"));
        Reloader { path: path.into(), set, stirred, watcher: watcher.ok() }
    }

    pub async fn next(&mut self) -> Reload {
        loop {
            let poll = if self.watcher.is_some() { POLL } else { POLL_WITHOUT_EVENTS };
            let was_stirred = timeout(poll, self.stirred.notified()).await.is_ok();
            let Some((files, may_be_cut)) = self.read_at_rest().await else {
                // Keeps a busy neighbour of the rules from keeping us busy.
                sleep(REST).await;
                continue;
            };
            // A folder that was replaced has lost its watch.
            if !was_stirred || self.set.files.iter().any(|file| file.path == self.path && file.source.is_err()) {
                self.watcher = watch(&self.path, self.stirred.clone()).ok();
            }
            let (old, new) = (self.set.clone(), files.clone());
            match spawn_blocking(move || old.update(new)).await {
                Ok(set) => self.set = set,
                Err(error) => {
                    tracing::error!(%error, "loading the rules panicked, which is a bug in bylaw");
                    self.set.files = files;
                }
            }
            return Reload { set: self.set.clone(), may_be_cut };
        }
    }

    /// The files, if they have changed, and whether one may be half written.
    async fn read_at_rest(&self) -> Option<(Vec<File>, bool)> {
        let (mut files, mut since) = (self.read().await, Instant::now());
        while files != self.set.files {
            let may_be_cut = !self.path.join("..data").exists() && self.set.files.iter().any(|old| is_cut(old, &files));
            if since.elapsed() >= if may_be_cut { LONG_REST } else { REST } {
                return Some((files, may_be_cut));
            }
            sleep(REST).await;
            let again = self.read().await;
            if again != files {
                (files, since) = (again, Instant::now());
            }
        }
        None
    }

    /// A folder that cannot be read counts as one broken file, so that all its rules run on.
    async fn read(&self) -> Vec<File> {
        let path = self.path.clone();
        let read =
            spawn_blocking(move || files::read(&path, Sort::Rules)).await.unwrap_or_else(|error| Err(error.into()));
        read.unwrap_or_else(|error| {
            vec![File { path: self.path.clone(), source: Err(files::unreadable(&self.path, &error)) }]
        })
    }
}

fn watch(path: &Path, stirred: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    // Without the mask, our own reading would raise events.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(move |_| stirred.notify_one(), config)?;
    match path.parent().filter(|_| !path.is_dir()) {
        // A watch on the file itself would end with the first save by rename.
        Some(folder) => watcher.watch(&Path::new(".").join(folder), RecursiveMode::NonRecursive)?,
        None => watcher.watch(path, RecursiveMode::Recursive)?,
    }
    Ok(watcher)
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

    #[test]
    fn a_file_is_cut_when_it_has_lost_its_end_but_not_when_it_has_lost_a_middle() {
        let file = |text: &str| File { path: "a.yaml".into(), source: Ok(Source::new("a.yaml", text)) };
        let old = file("a: 1\nx: 0\nb: 2\nx: 0\n");
        for (text, cut) in [("", true), ("a: 1\nx: 0\n", true), ("a: 3\nx: 0\nb", true), ("b: 2\nx: 0\n", false)] {
            assert_eq!(is_cut(&old, &[file(text)]), cut, "{text:?}");
        }
        assert!(is_cut(&old, &[]));
    }

    /// Polling would hide a watch that tells nothing.
    #[tokio::test]
    async fn a_save_by_rename_and_a_swap_of_the_data_link_each_raise_an_event() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (watched, replaced) in [("", "a.yaml"), ("a.yaml", "a.yaml"), ("", "..data")] {
            std::os::unix::fs::symlink("elsewhere", path("new")).unwrap();
            let stirred = Arc::new(Notify::new());
            let _watcher = watch(&path(watched), stirred.clone()).unwrap();
            std::fs::rename(path("new"), path(replaced)).unwrap();
            let event = timeout(Duration::from_secs(60), stirred.notified()).await;
            assert!(event.is_ok(), "replacing {replaced} did not stir a watch on {watched:?}");
        }
    }
}
