//! Whether a changed chart may be half written. A folder that lacks a template still loads, and would prune its objects.

use std::time::Duration;

use super::suspicion::{CUT_REST, GROWING_REST, LONG_REST, REST, Suspicion};
use super::writers::Saving;
use crate::rule::listing::{Form, Listing, Stat};

/// For a folder that has lost a file, as it has all through a copy that began with a deletion.
pub const LOSS_REST: Duration = Duration::from_secs(10);

/// Judges a chart against its last version that could be loaded.
pub fn judge(old: Option<&Listing>, new: &Listing, saving: Saving) -> Suspicion {
    Suspicion::Passes(match (new.form, old) {
        (Form::Mounted, _) => REST,
        _ if saving == Saving::Open => return Suspicion::Lasts("a writer still holds a file of its chart open"),
        // Half of an archive cannot be loaded, so the wait only spares an error.
        (Form::Absent | Form::Archive, _) => LONG_REST,
        (Form::Folder, Some(old)) => of_folder(old, new),
        (Form::Folder, None) => CUT_REST,
    })
}

fn of_folder(old: &Listing, new: &Listing) -> Duration {
    let any = |holds: fn(&Stat, Option<&Stat>) -> bool| old.files.iter().any(|(it, was)| holds(was, new.files.get(it)));
    if any(|was, now| now.is_none_or(|now| now.size == 0 && was.size > 0)) {
        LOSS_REST
    } else if any(|was, now| now.is_some_and(|now| now.inode == was.inode && now.size < was.size)) {
        CUT_REST
    } else if new.files.len() > old.files.len() || new.changed_since(Some(old)).nth(1).is_some() {
        GROWING_REST
    } else {
        LONG_REST
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Each word is a file: its name, then its size, then a `'` if it is another inode.
    pub fn folder(files: &str) -> Listing {
        let file = |word: &str| {
            let (size, inode) = (word[1..2].parse().unwrap(), word.len() as u64);
            (word[..1].into(), Stat { size, inode, changed: (0, 0) })
        };
        let files = files.split_whitespace().map(file).collect();
        Listing { path: "chart".into(), form: Form::Folder, files, age: Duration::ZERO }
    }

    #[test]
    fn a_folder_rests_by_what_it_may_have_lost() {
        let old = folder("a5 b5 c0");
        for (new, rest) in [
            ("a6 b5 c0", LONG_REST),
            ("a4' b5 c0", LONG_REST),
            ("a6 b6 c0", GROWING_REST),
            ("a5 b5 c0 d5", GROWING_REST),
            ("a4 b5 c0", CUT_REST),
            ("a0' b5 c0", LOSS_REST),
            ("a5 c0 d5", LOSS_REST),
        ] {
            assert_eq!(judge(Some(&old), &folder(new), Saving::Replaced), Suspicion::Passes(rest), "{new}");
            assert!(matches!(judge(Some(&old), &folder(new), Saving::Open), Suspicion::Lasts(_)));
        }
        assert_eq!(judge(None, &old, Saving::Replaced), Suspicion::Passes(CUT_REST));
    }

    #[test]
    fn what_changes_in_one_step_rests_little() {
        for (form, rest) in [(Form::Mounted, REST), (Form::Archive, LONG_REST), (Form::Absent, LONG_REST)] {
            let new = Listing { form, ..folder("") };
            assert_eq!(judge(Some(&folder("a5")), &new, Saving::Replaced), Suspicion::Passes(rest));
        }
    }
}
