//! Which changes of the rules' files may take effect now. Changes that come together wait for each other, for a while.
//!
//! A file and the charts that it names change as one, since either may need the other's new version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::chart_suspicion::{self, LOSS_REST};
use super::suspicion::{self, Suspicion};
use super::writers::Saving;
use crate::rule::RuleSet;
use crate::rule::charts::{Listings, Mention};
use crate::rule::files::File;

/// How long a file that may be half written holds up the others. Then it is reported, and they go on without it.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// The same for a file whose chart has changed, which may need longer to rest.
const PATIENCE_WITH_CHART: Duration = LOSS_REST.saturating_add(PATIENCE);
/// How often a file is looked at that time alone will not clear. A writer behind a link closes it with no event.
const RECHECK: Duration = Duration::from_millis(500);

/// One reading of the files.
#[derive(Default)]
pub struct Snapshot {
    pub files: Vec<File>,
    /// The charts that they name.
    pub charts: Listings,
    /// How those files and charts were saved that are not as the versions in effect.
    pub savings: BTreeMap<PathBuf, Saving>,
    /// The roots that are a ConfigMap's volume, where the kubelet replaces all files at once.
    pub atomic_roots: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Settling {
    /// The files that are not as the versions in effect, or whose charts are not.
    changes: BTreeMap<PathBuf, Change>,
    /// The charts in effect, broken ones too.
    charts: Listings,
    /// The last version of each that could be loaded.
    usable_charts: Listings,
}

struct Change {
    /// None for a file that is gone.
    file: Option<File>,
    charts: Listings,
    /// Of the file, then of each chart.
    savings: Vec<Saving>,
    began: Instant,
    still_since: Instant,
}

pub struct Look {
    /// The files to be in effect, with those that are held back as they were. None while all wait.
    pub files: Option<Vec<File>>,
    /// The charts of those files, likewise.
    pub charts: Listings,
    /// The files that the others no longer wait for, each with the reason for which it is held back.
    pub held: Vec<(PathBuf, &'static str)>,
    /// When to look again, if anything is left over.
    pub again_in: Option<Duration>,
}

impl Snapshot {
    pub fn is_atomic(&self, path: &Path) -> bool {
        self.atomic_roots.iter().any(|root| path.starts_with(root))
    }

    fn saving(&self, path: &Path) -> Saving {
        self.savings.get(path).copied().unwrap_or(Saving::Replaced)
    }
}

impl Settling {
    /// Takes note of the charts that are now in effect.
    pub fn note(&mut self, set: &RuleSet) {
        self.charts = set.charts.listings.clone();
        self.usable_charts.extend(set.charts.usable().map(|(mention, listing)| (mention.clone(), listing.clone())));
        let running = || set.rules.iter().flat_map(|rule| rule.charts()).map(|(_, chart)| chart);
        self.usable_charts
            .retain(|it, _| running().any(|chart| chart.place.source.path == it.file && chart.path == it.written));
    }

    pub fn look(&mut self, known: &[File], snapshot: &Snapshot, now: Instant) -> Look {
        let by_path = |files: &[File]| BTreeMap::from_iter(files.iter().map(|it| (it.path.clone(), it.clone())));
        let (mut files, read, mut all_charts) = (by_path(known), by_path(&snapshot.files), self.charts.clone());
        let paths: BTreeSet<_> = files.keys().chain(read.keys()).cloned().collect();
        let (mut before, mut held, mut waits, mut is_waiting) =
            (std::mem::take(&mut self.changes), Vec::new(), Vec::new(), false);
        for path in paths {
            let (old, file, charts) = (files.get(&path), read.get(&path).cloned(), named_by(&path, &snapshot.charts));
            if old == file.as_ref() && charts == named_by(&path, &self.charts) {
                continue;
            }
            let saved = std::iter::once(&path).chain(charts.values().map(|listing| &listing.path));
            let (savings, last) = (Vec::from_iter(saved.map(|it| snapshot.saving(it))), before.remove(&path));
            let began = last.as_ref().map_or(now, |last| last.began);
            let last = last.filter(|it| it.file == file && it.charts == charts && it.savings == savings);
            let still_since = last.map_or(now, |it| it.still_since);
            let own = match snapshot.is_atomic(&path) || old == file.as_ref() {
                true => Suspicion::Passes(suspicion::REST),
                false => suspicion::judge(old, file.as_ref(), snapshot.saving(&path)),
            };
            let of_charts = self.judge_charts(&charts, snapshot);
            let patience = if of_charts.is_empty() { PATIENCE } else { PATIENCE_WITH_CHART };
            let of_charts = of_charts.into_iter().map(|it| (it, "its chart has not been still for long enough"));
            let mut suspicions = std::iter::once((own, "it has not been still for long enough")).chain(of_charts);
            let doubt = suspicions.find_map(|(suspicion, restless)| match suspicion {
                Suspicion::Passes(rest) if still_since + rest <= now => None,
                Suspicion::Passes(rest) => Some((still_since + rest - now, restless)),
                Suspicion::Lasts(reason) => Some((RECHECK, reason)),
            });
            waits.extend(doubt.map(|(wait, _)| wait.min(RECHECK)));
            match (doubt, &file) {
                (Some(_), _) if now < began + patience => is_waiting = true,
                (Some((_, reason)), _) => held.push((path.clone(), reason)),
                (None, Some(file)) => drop(files.insert(path.clone(), file.clone())),
                (None, None) => drop(files.remove(&path)),
            }
            if doubt.is_none() {
                all_charts.retain(|mention, _| mention.file != path);
                all_charts.extend(charts.clone());
            }
            self.changes.insert(path, Change { file, charts, savings, began, still_since });
        }
        if !is_waiting {
            self.changes.retain(|path, _| held.iter().any(|(other, _)| other == path));
        }
        let files = (!is_waiting).then(|| files.into_values().collect());
        Look { files, charts: all_charts, held, again_in: waits.into_iter().min() }
    }

    /// Judges those of one file's charts that have changed.
    fn judge_charts(&self, charts: &Listings, snapshot: &Snapshot) -> Vec<Suspicion> {
        let changed = charts.iter().filter(|(mention, new)| self.charts.get(*mention) != Some(*new));
        let judged = changed.map(|(mention, new)| {
            // A chart at a new path is likely the next version of one that the file no longer names.
            let has_left = |old: &&Mention| old.file == mention.file && !charts.contains_key(*old);
            let old =
                self.usable_charts.get(mention).or(self.usable_charts.iter().find(|it| has_left(&it.0)).map(|it| it.1));
            match chart_suspicion::judge(old.map(|it| &**it), new, snapshot.saving(&new.path)) {
                // It has had its rest before anyone looked.
                Suspicion::Passes(rest) if !self.charts.contains_key(mention) && new.age >= rest => {
                    Suspicion::Passes(suspicion::REST)
                }
                suspicion => suspicion,
            }
        });
        judged.collect()
    }
}

fn named_by(file: &Path, charts: &Listings) -> Listings {
    charts
        .iter()
        .filter(|(mention, _)| mention.file == file)
        .map(|(it, listing)| (it.clone(), listing.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::chart_suspicion::tests::folder;
    use crate::engine::suspicion::tests::file;
    use crate::engine::writers::Saving::{InPlace, Open, Replaced};
    use crate::rule::listing::Listing;

    const KNOWN: &str = "a: 1\nb: 2\n";

    /// Saves each text at its millisecond, and looks every 10. Returns the millisecond at which the last is taken.
    fn taken(saves: &[(u64, &str, Saving)], is_atomic: bool) -> Option<u64> {
        let (began, mut settling) = (Instant::now(), Settling::default());
        (0..60_000).step_by(10).find(|now| {
            let (_, text, saving) = saves.iter().rfind(|(at, ..)| at <= now).unwrap();
            let snapshot = Snapshot {
                files: vec![file(text)],
                savings: [("a.yaml".into(), *saving)].into(),
                atomic_roots: Vec::from_iter(is_atomic.then(PathBuf::new)),
                ..Snapshot::default()
            };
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

    fn named(written: &str, listing: Listing) -> Listings {
        [(Mention { file: "a.yaml".into(), written: written.into() }, listing.into())].into()
    }

    /// With the chart `a5 b5 c5` as the last usable one at `web`, and this one in effect.
    fn with_chart(in_effect: &str) -> Settling {
        let [charts, usable_charts] = [in_effect, "a5 b5 c5"].map(|it| named("web", folder(it)));
        Settling { charts, usable_charts, ..Settling::default() }
    }

    /// Gives the chart each state for 9 s, and the last for ever. Returns the second at which any change is taken.
    fn chart_taken(mut settling: Settling, states: &[Listings]) -> Option<u64> {
        let began = Instant::now();
        (0..60).find(|now| {
            let charts = states[(*now as usize / 9).min(states.len() - 1)].clone();
            let snapshot = Snapshot { files: vec![file("a: 3\nb: 2\n")], charts, ..Snapshot::default() };
            let look = settling.look(&[file(KNOWN)], &snapshot, began + Duration::from_secs(*now));
            let is_taken = look.files.as_ref() == Some(&snapshot.files);
            assert!(look.charts == *if is_taken { &snapshot.charts } else { &settling.charts });
            assert_eq!(look.held.len(), usize::from(!is_taken && *now >= 15));
            is_taken
        })
    }

    #[test]
    fn a_file_waits_for_its_chart_however_slowly_that_is_removed_and_copied_in() {
        let states = ["a5 b5", "a5", "a6'", "a6' b6'", "a6' b6' c6'"].map(|it| named("web", folder(it)));
        assert_eq!(chart_taken(with_chart("a5 b5 c5"), &states), Some(38));
    }

    #[test]
    fn a_chart_is_held_against_its_last_usable_version_even_at_another_path() {
        assert_eq!(chart_taken(with_chart("a5"), &[named("web", folder("a5 b5"))]), Some(10));
        assert_eq!(chart_taken(with_chart("a5 b5 c5"), &[named("next", folder("a5 b5"))]), Some(10));
    }

    #[test]
    fn the_age_of_a_chart_counts_only_if_it_was_not_named_before() {
        let old = || Listing { age: LOSS_REST, ..folder("a5") };
        assert_eq!(chart_taken(with_chart("a5 b5 c5"), &[named("next", old())]), Some(1));
        assert_eq!(chart_taken(with_chart("a5 b5 c5"), &[named("web", old())]), Some(10));
    }

    #[test]
    fn other_files_wait_for_a_suspect_one_and_then_go_on_without_it() {
        let (began, mut settling) = (Instant::now(), Settling::default());
        let other = File { path: "b.yaml".into(), ..file("c: 1\n") };
        let savings = [("a.yaml".into(), Open)].into();
        let snapshot = Snapshot { files: vec![file(""), other.clone()], savings, ..Snapshot::default() };
        let mut look = |after| settling.look(&[file(KNOWN)], &snapshot, began + after);
        assert!(look(Duration::ZERO).files.is_none() && look(PATIENCE / 2).files.is_none());
        let late = look(PATIENCE);
        assert!(late.files == Some(vec![file(KNOWN), other]) && late.held.len() == 1);
    }
}
