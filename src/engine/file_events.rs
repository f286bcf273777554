//! When to look at the rules' files: on an event of the file system, or when a poll is due.
//!
//! Events only prompt a look: what counts is the content. A ConfigMap's update names no file in its events.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::writers::Writers;

/// For changes that raise no event, as behind a link or on a network file system.
const POLL: Duration = Duration::from_secs(5);
const POLL_WITHOUT_EVENTS: Duration = Duration::from_millis(500);

/// Why it is time to look.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prompt {
    Event,
    Poll,
}

pub struct FileEvents {
    roots: Vec<PathBuf>,
    events: Arc<Notify>,
    writers: Arc<Writers>,
    /// One for each root that can be watched. In one watcher, a file would end the recursion of the folder around it.
    watchers: Vec<RecommendedWatcher>,
    chart_watcher: Option<RecommendedWatcher>,
}

impl FileEvents {
    /// Watches files and folders. The first prompt comes at once, for what changed before the watch.
    pub async fn start(roots: Vec<PathBuf>) -> FileEvents {
        let (events, writers, watchers, chart_watcher) = Default::default();
        let mut started = FileEvents { roots, events, writers, watchers, chart_watcher };
        if let Err(error) = started.rewatch().await {
            tracing::warn!(%error, "the rules cannot be watched, and are polled instead");
        }
        started.events.notify_one();
        started
    }

    /// What the events have told of who writes the files.
    pub fn writers(&self) -> Arc<Writers> {
        self.writers.clone()
    }

    pub async fn next(&self) -> Prompt {
        let poll = if self.watchers.len() == self.roots.len() { POLL } else { POLL_WITHOUT_EVENTS };
        timeout(poll, self.events.notified()).await.map_or(Prompt::Poll, |()| Prompt::Event)
    }

    /// Replaces the watches. Where that fails there is none, and polls come more often.
    pub async fn rewatch(&mut self) -> notify::Result<()> {
        let (roots, events, writers) = (self.roots.clone(), self.events.clone(), self.writers());
        // Setting a watch up walks the whole folder.
        let all = move || Vec::from_iter(roots.iter().map(|root| watch(root, events.clone(), writers.clone())));
        let (started, mut result) = (spawn_blocking(all).await, Ok(()));
        self.watchers.clear();
        for watcher in started.map_err(|error| notify::Error::io(error.into()))? {
            result = result.and(watcher.map(|watcher| self.watchers.push(watcher)));
        }
        result
    }

    /// Replaces the watch on the charts, which may be anywhere. Polls make up for what cannot be watched.
    pub async fn watch_charts(&mut self, paths: BTreeSet<PathBuf>) {
        self.chart_watcher = None;
        if !paths.is_empty() {
            let events = self.events.clone();
            self.chart_watcher = spawn_blocking(move || watch_charts(&paths, events)).await.ok().flatten();
            // For what has changed between the two watches.
            self.events.notify_one();
        }
    }
}

fn watch_charts(paths: &BTreeSet<PathBuf>, events: Arc<Notify>) -> Option<RecommendedWatcher> {
    let whole = |path: &PathBuf| Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
    let paths = Vec::from_iter(paths.iter().filter_map(|path| whole(path).or(path.canonicalize().ok())));
    let charts = paths.clone();
    let handler = move |event: notify::Result<notify::Event>| {
        let matters = |path: &PathBuf| path.ends_with("..data") || charts.iter().any(|chart| path.starts_with(chart));
        if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(matters)) {
            events.notify_one();
        }
    };
    let mut watcher = RecommendedWatcher::new(handler, config()).ok()?;
    // The folder around a chart tells when that arrives or is replaced.
    for folder in paths.iter().filter_map(|path| path.parent()) {
        let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
    }
    for chart in paths.iter().filter(|path| path.join("Chart.yaml").exists()) {
        let _ = watcher.watch(chart, RecursiveMode::Recursive);
    }
    Some(watcher)
}

/// Without the mask, our own reading would raise events.
fn config() -> notify::Config {
    notify::Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE)
}

fn watch(path: &Path, events: Arc<Notify>, writers: Arc<Writers>) -> notify::Result<RecommendedWatcher> {
    let handler = move |event: notify::Result<notify::Event>| {
        event.iter().for_each(|event| writers.note(event));
        events.notify_one();
    };
    let mut watcher = RecommendedWatcher::new(handler, config())?;
    match path.parent().filter(|_| !path.is_dir()) {
        // A watch on the file itself would end with the first save by rename.
        Some(folder) => watcher.watch(&Path::new(".").join(folder), RecursiveMode::NonRecursive)?,
        None => watcher.watch(path, RecursiveMode::Recursive)?,
    }
    Ok(watcher)
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn polls_come_rarely_beside_a_watch_and_often_without_one() {
        let folder = tempfile::tempdir().unwrap();
        for (path, poll) in [(folder.path().into(), POLL), (folder.path().join("absent/a.yaml"), POLL_WITHOUT_EVENTS)] {
            let events = FileEvents::start(vec![path]).await;
            let began = Instant::now();
            assert_eq!((events.next().await, began.elapsed()), (Prompt::Event, Duration::ZERO));
            assert_eq!((events.next().await, began.elapsed()), (Prompt::Poll, poll));
        }
    }

    #[tokio::test]
    async fn a_chart_raises_an_event_when_it_arrives_and_when_a_file_deep_in_it_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::create_dir_all(path("web/templates")).unwrap();
        std::fs::write(path("web/Chart.yaml"), "").unwrap();
        for (chart, written) in [("web.tgz", "web.tgz"), ("web/../web", "web/templates/a.yaml")] {
            let events = Arc::new(Notify::new());
            let _watcher = watch_charts(&[path(chart)].into(), events.clone()).unwrap();
            std::fs::write(path(written), "").unwrap();
            assert!(timeout(Duration::from_secs(60), events.notified()).await.is_ok(), "{written}");
        }
    }

    /// Polling would hide a watch that tells nothing.
    #[tokio::test]
    async fn a_save_by_rename_and_a_swap_of_the_data_link_each_raise_an_event() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (watched, replaced) in [("", "a.yaml"), ("a.yaml", "a.yaml"), ("", "..data")] {
            std::os::unix::fs::symlink("elsewhere", path("new")).unwrap();
            let events = Arc::new(Notify::new());
            let _watcher = watch(&path(watched), events.clone(), Arc::default()).unwrap();
            std::fs::rename(path("new"), path(replaced)).unwrap();
            let event = timeout(Duration::from_secs(60), events.notified()).await;
            assert!(event.is_ok(), "replacing {replaced} did not stir a watch on {watched:?}");
        }
    }
}
