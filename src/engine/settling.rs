//! Which changes of the rules' files may take effect now. Changes that come together wait for each other, for a while.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::suspicion::{self, Suspicion};
use super::writers::Saving;
use crate::rule::files::File;

/// How long a file that may be half written holds up the others. Then it is reported, and they go on without it.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// How often a file is looked at that time alone will not clear. A writer behind a link closes it with no event.
const RECHECK: Duration = Duration::from_millis(500);

/// One reading of the files.
#[derive(Default)]
pub struct Snapshot {
    pub files: Vec<File>,
    /// How those were saved that are not as the versions in effect.
    pub savings: BTreeMap<PathBuf, Saving>,
    /// Whether they are in a ConfigMap's volume, where the kubelet replaces all at once.
    pub is_atomic: bool,
}

/// The files that are not as the versions in effect.
#[derive(Default)]
pub struct Settling(BTreeMap<PathBuf, Change>);

struct Change {
    /// None for a file that is gone.
    file: Option<File>,
    saving: Saving,
    began: Instant,
    still_since: Instant,
}

pub struct Look {
    /// The files to be in effect, with those that are held back as they were. None while all wait.
    pub files: Option<Vec<File>>,
    /// The files that the others no longer wait for, each with the reason for which it is held back.
    pub held: Vec<(PathBuf, &'static str)>,
    /// When to look again, if anything is left over.
    pub again_in: Option<Duration>,
}

impl Settling {
    pub fn look(&mut self, known: &[File], snapshot: &Snapshot, now: Instant) -> Look {
        let by_path = |files: &[File]| BTreeMap::from_iter(files.iter().map(|it| (it.path.clone(), it.clone())));
        let (mut files, read) = (by_path(known), by_path(&snapshot.files));
        let paths: BTreeSet<_> = files.keys().chain(read.keys()).cloned().collect();
        let (mut before, mut held, mut waits, mut is_waiting) =
            (std::mem::take(&mut self.0), Vec::new(), Vec::new(), false);
        for path in paths {
            let (old, file) = (files.get(&path), read.get(&path).cloned());
            if old == file.as_ref() {
                continue;
            }
            let (saving, last) =
                (snapshot.savings.get(&path).copied().unwrap_or(Saving::Replaced), before.remove(&path));
            let began = last.as_ref().map_or(now, |last| last.began);
            let still_since = last.filter(|it| it.file == file && it.saving == saving).map_or(now, |it| it.still_since);
            let suspicion = match snapshot.is_atomic {
                true => Suspicion::Passes(suspicion::REST),
                false => suspicion::judge(old, file.as_ref(), saving),
            };
            let doubt = match suspicion {
                Suspicion::Passes(rest) if still_since + rest <= now => None,
                Suspicion::Passes(rest) => Some((still_since + rest - now, "it has not been still for long enough")),
                Suspicion::Lasts(reason) => Some((RECHECK, reason)),
            };
            waits.extend(doubt.map(|(wait, _)| wait.min(RECHECK)));
            match (doubt, &file) {
                (Some(_), _) if now < began + PATIENCE => is_waiting = true,
                (Some((_, reason)), _) => held.push((path.clone(), reason)),
                (None, Some(file)) => drop(files.insert(path.clone(), file.clone())),
                (None, None) => drop(files.remove(&path)),
            }
            self.0.insert(path, Change { file, saving, began, still_since });
        }
        if !is_waiting {
            self.0.retain(|path, _| held.iter().any(|(other, _)| other == path));
        }
        Look { files: (!is_waiting).then(|| files.into_values().collect()), held, again_in: waits.into_iter().min() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::suspicion::tests::file;
    use crate::engine::writers::Saving::{InPlace, Open, Replaced};

    const KNOWN: &str = "a: 1\nb: 2\n";

    /// Saves each text at its millisecond, and looks every 10. Returns the millisecond at which the last is taken.
    fn taken(saves: &[(u64, &str, Saving)], is_atomic: bool) -> Option<u64> {
        let (began, mut settling) = (Instant::now(), Settling::default());
        (0..60_000).step_by(10).find(|now| {
            let (_, text, saving) = saves.iter().rfind(|(at, ..)| at <= now).unwrap();
            let snapshot =
                Snapshot { files: vec![file(text)], savings: [("a.yaml".into(), *saving)].into(), is_atomic };
            let files = settling.look(&[file(KNOWN)], &snapshot, began + Duration::from_millis(*now)).files;
            let changed = files.filter(|files| *files != [file(KNOWN)]);
            changed.inspect(|files| assert!(*files == [file(saves.last().unwrap().1)])).is_some()
        })
    }

    #[test]
    fn a_change_is_taken_after_a_rest_which_each_further_change_starts_again() {
        assert_eq!(taken(&[(0, "a: 3\nb: 2\n", InPlace)], false), Some(60));
        let saves = [(0, "a: 3\nb: 2\n", InPlace), (50, "a: 4\nb: 2\n", InPlace), (100, "a: 5\nb: 2\n", InPlace)];
        assert_eq!(taken(&saves, false), Some(160));
    }

    #[test]
    fn a_file_that_lost_its_end_rests_longer_unless_the_kubelet_wrote_it() {
        assert_eq!(taken(&[(0, "a: 1\n", InPlace)], false), Some(4000));
        assert_eq!(taken(&[(0, "a: 1\n", Replaced)], false), Some(600));
        assert_eq!(taken(&[(0, "a: 1\n", Replaced)], true), Some(60));
    }

    #[test]
    fn a_slow_save_is_taken_whole_or_not_at_all_if_it_changed_nothing() {
        assert_eq!(taken(&[(0, "", InPlace), (3500, "a: 3\nb: 2\n", InPlace)], false), Some(3560));
        assert_eq!(taken(&[(0, "", InPlace), (3500, KNOWN, InPlace)], false), None);
    }

    #[test]
    fn a_file_that_is_held_open_is_not_taken_and_its_rest_begins_when_it_is_closed() {
        assert_eq!(taken(&[(0, "a: 3\nb: 2\n", Open)], false), None);
        assert_eq!(taken(&[(0, "a: 1\n", Open), (30_000, "a: 1\n", InPlace)], false), Some(34_000));
    }

    #[test]
    fn other_files_wait_for_a_suspect_one_and_then_go_on_without_it() {
        let (began, mut settling) = (Instant::now(), Settling::default());
        let other = File { path: "b.yaml".into(), ..file("c: 1\n") };
        let savings = [("a.yaml".into(), Open)].into();
        let snapshot = Snapshot { files: vec![file(""), other.clone()], savings, is_atomic: false };
        let mut look = |after| settling.look(&[file(KNOWN)], &snapshot, began + after);
        assert!(look(Duration::ZERO).files.is_none() && look(PATIENCE / 2).files.is_none());
        let late = look(PATIENCE);
        assert!(late.files == Some(vec![file(KNOWN), other]) && late.held.len() == 1);
    }
}
