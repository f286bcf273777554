//! Reading the rules' files and their charts again when they have changed, once they are whole and at rest.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::file_events::{FileEvents, Prompt};
use super::settling::{Settling, Snapshot};
use super::suspicion::{self, CUT_REST, REST};
use super::writers::{self, Saving, Writers};
use crate::rule::RuleSet;
use crate::rule::charts::{self, Listings};
use crate::rule::files::{self, File, Sort};
use crate::rule::listing::{Form, Listing};
use crate::yaml::{Diagnostic, Place};

pub struct Reloader {
    /// The folders and files that hold the rules.
    roots: Vec<PathBuf>,
    set: RuleSet,
    events: FileEvents,
    settling: Settling,
    /// The files that were last said to be held back, and why.
    held: Vec<(PathBuf, &'static str)>,
    /// When to look again, whatever the events.
    again_in: Option<Duration>,
    activity: watch::Sender<Activity>,
}

pub struct Reload {
    pub set: RuleSet,
    pub integrity: Integrity,
    /// An error for each file that may be half written and is left out: `set` has it as it was.
    pub held: Vec<Diagnostic>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Integrity {
    Whole,
    /// A file may be half written.
    MayBeCut,
}

/// Whether the rules in effect are all that the files say.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activity {
    AtRest,
    Changing,
}

impl Reloader {
    /// Starts to watch `roots`, where `set` was last read.
    pub async fn start(roots: Vec<PathBuf>, set: RuleSet) -> Reloader {
        let (events, activity) = (FileEvents::start(roots.clone()).await, watch::Sender::new(Activity::Changing));
        Reloader { events, roots, set, settling: Settling::default(), held: Vec::new(), again_in: None, activity }
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub fn activity(&self) -> watch::Receiver<Activity> {
        self.activity.subscribe()
    }

    /// The rules to start with: those that were read, unless a file may have been half written. Then it waits, as for
    /// a change.
    pub async fn first(&mut self) -> Reload {
        let snapshot = read(&self.roots, &RuleSet::default(), self.events.writers()).await;
        let is_suspect = |(path, saving): (&PathBuf, &Saving)| {
            *saving == Saving::Open || writers::rewritten(path).is_some_and(|age| age < CUT_REST)
        };
        let has_grown =
            |file: &File| !snapshot.is_atomic(&file.path) && file.source.is_ok() && !self.set.files.contains(file);
        let has_suspect_file = snapshot.savings.iter().any(is_suspect) || snapshot.files.iter().any(has_grown);
        let has_fresh_chart = snapshot.charts.values().any(|chart| chart.form == Form::Folder && chart.age < CUT_REST);
        if !has_suspect_file && !has_fresh_chart && !has_changed_folder(&self.set.charts.listings, &snapshot.charts) {
            self.note_charts().await;
            return Reload { set: self.set.clone(), integrity: Integrity::Whole, held: Vec::new() };
        }
        tracing::info!("the rules' files may be half written, so the start waits for them");
        self.set = RuleSet::default();
        Reload { integrity: Integrity::MayBeCut, ..self.next().await }
    }

    /// Waits for the files to change, or those that are held back, and loads them.
    pub async fn next(&mut self) -> Reload {
        let mut was_polled = false;
        loop {
            let prompt = timeout(self.again_in.unwrap_or(Duration::MAX), self.events.next()).await;
            let snapshot = read(&self.roots, &self.set, self.events.writers()).await;
            let is_changed = snapshot.files != self.set.files || snapshot.charts != self.set.charts.listings;
            self.activity.send_replace(if is_changed { Activity::Changing } else { Activity::AtRest });
            was_polled |= is_changed && prompt == Ok(Prompt::Poll);
            let look = self.settling.look(&self.set.files, &snapshot, Instant::now());
            self.again_in = look.again_in;
            let has_other_charts = look.charts != self.set.charts.listings;
            let is_news = |files: &Vec<File>| *files != self.set.files || has_other_charts || look.held != self.held;
            let Some(files) = look.files.filter(is_news) else {
                // Keeps a busy neighbour of the rules from keeping us busy.
                let pause = look.again_in.unwrap_or(REST).min(REST);
                sleep(pause).await;
                self.again_in = look.again_in.map(|wait| wait - pause);
                continue;
            };
            // A folder that was replaced has lost its watch.
            let was_unreadable =
                self.set.files.iter().any(|file| self.roots.contains(&file.path) && file.source.is_err());
            if was_polled || was_unreadable {
                // Polling makes up for a failure.
                let _ = self.events.rewatch().await;
            }
            let may_be_cut = has_changed_folder(&self.set.charts.listings, &look.charts)
                || self.set.files.iter().any(|old| !snapshot.is_atomic(&old.path) && suspicion::is_cut(old, &files));
            self.load(files, look.charts).await;
            self.note_charts().await;
            // The next look comes once the caller has acted on this, and finds the files at rest.
            (self.held, self.again_in) = (look.held, Some(REST));
            let explain = |(path, reason): &(PathBuf, &str)| {
                Diagnostic::error(&Place::file(path), format!("may be half written, so it is not read yet: {reason}"))
            };
            let integrity = if may_be_cut { Integrity::MayBeCut } else { Integrity::Whole };
            return Reload { set: self.set.clone(), integrity, held: self.held.iter().map(explain).collect() };
        }
    }

    async fn load(&mut self, files: Vec<File>, charts: Listings) {
        let (old, new) = (self.set.clone(), (files.clone(), charts.clone()));
        match spawn_blocking(move || old.update_with(new.0, new.1)).await {
            Ok(set) => self.set = set,
            Err(error) => {
                tracing::error!(%error, "loading the rules panicked, which is a bug in bylaw");
                // Forgetting what was loaded keeps an old chart from passing for these files.
                (self.set.files, self.set.charts) = (files, Default::default());
                self.set.charts.listings = charts;
            }
        }
    }

    async fn note_charts(&mut self) {
        self.settling.note(&self.set);
        self.events.watch_charts(self.set.charts.listings.values().map(|it| it.path.clone()).collect()).await;
    }
}

/// A folder changes one file at a time, so no version of it is sure to be whole.
fn has_changed_folder(old: &Listings, new: &Listings) -> bool {
    new.iter().any(|(mention, chart)| chart.form == Form::Folder && old.get(mention) != Some(chart))
}

/// Reads the files off the runtime's thread. A folder that cannot be read counts as one broken file, so that all its
/// rules run on.
async fn read(roots: &[PathBuf], known: &RuleSet, writers: Arc<Writers>) -> Snapshot {
    let broken =
        |root: &PathBuf, error: &io::Error| File { path: root.clone(), source: Err(files::unreadable(root, error)) };
    let (owned, known_charts, known) = (roots.to_owned(), known.charts.listings.clone(), known.files.clone());
    let read = move || {
        let (mut snapshot, mut of_roots) = (Snapshot::default(), Vec::new());
        for root in &owned {
            let files = files::read(root, Sort::Rules);
            snapshot.atomic_roots.extend((files.is_ok() && root.join("..data").exists()).then(|| root.clone()));
            of_roots.push(files.unwrap_or_else(|error| vec![broken(root, &error)]));
        }
        let mut files = files::unite(of_roots);
        let mut charts = charts::list(&files);
        // A file that is in effect stays, since the path may be a slip that names a folder of rules.
        files.retain(|file| known.iter().any(|old| old.path == file.path) || !is_of_partial_chart(file, &charts));
        charts.retain(|mention, _| files.iter().any(|file| file.path == mention.file));
        let is_lost_root = |file: &File| file.source.is_err() && owned.contains(&file.path) && !file.path.is_file();
        let is_changed = |it: &&File| !snapshot.is_atomic(&it.path) && !known.contains(it) && !is_lost_root(it);
        let changed: Vec<_> = files.iter().filter(is_changed).map(|it| &*it.path).collect();
        let mut savings: BTreeMap<_, _> = changed.iter().map(PathBuf::from).zip(writers.of(&changed)).collect();
        for (mention, chart) in &charts {
            if is_open(chart, known_charts.get(mention).map(|old| &**old), &writers) {
                savings.insert(chart.path.clone(), Saving::Open);
            }
        }
        Snapshot { files, charts, savings, ..snapshot }
    };
    spawn_blocking(read).await.map_err(io::Error::from).unwrap_or_else(|error| {
        let files = files::unite(roots.iter().map(|root| vec![broken(root, &error)]).collect());
        Snapshot { files, ..Snapshot::default() }
    })
}

/// Whether the file is in a folder that a rule names as a chart, and whose Chart.yaml has gone or is yet to come.
fn is_of_partial_chart(file: &File, charts: &Listings) -> bool {
    charts.iter().filter(|(_, chart)| chart.form == Form::Absent).any(|(mention, chart)| {
        let Ok(folder) = chart.path.canonicalize() else { return false };
        let holds = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(&folder));
        holds(&file.path) && !holds(&mention.file)
    })
}

fn is_open(chart: &Listing, known: Option<&Listing>, writers: &Writers) -> bool {
    let changed = Vec::from_iter(chart.changed_since(known).filter(|_| chart.form != Form::Mounted));
    writers.of(&Vec::from_iter(changed.iter().map(PathBuf::as_path))).contains(&Saving::Open)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: &str = "a: 1\nb: 2\n";

    #[tokio::test(start_paused = true)]
    async fn a_change_behind_a_link_is_found_by_the_next_poll() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let target = elsewhere.path().join("a.yaml");
        std::fs::write(&target, KNOWN).unwrap();
        std::os::unix::fs::symlink(&target, folder.path().join("a.yaml")).unwrap();
        let mut reloader = Reloader::start(vec![folder.path().into()], crate::rule::load(folder.path())).await;
        assert!(tokio::time::timeout(Duration::from_secs(60), reloader.next()).await.is_err());

        std::fs::write(&target, "a: 3\nb: 2\n").unwrap();
        let reload = tokio::time::timeout(Duration::from_secs(5) + 2 * REST, reloader.next()).await.unwrap();
        assert_eq!(reload.integrity, Integrity::Whole);
    }
}
