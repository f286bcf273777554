//! Whether a changed file may be half written, and so how long it must stay the same before it takes effect.

use std::time::Duration;

use super::writers::Saving;
use crate::rule::files::File;

/// For a file that shows no sign of being half written.
pub const REST: Duration = Duration::from_millis(60);
/// For one that is gone, or was replaced by one with less at its end, as in the middle of a save.
pub const LONG_REST: Duration = Duration::from_millis(600);
/// For one that is new or has a new end, and so may be growing in pieces.
pub const GROWING_REST: Duration = Duration::from_secs(2);
/// For one that has lost its end where it stands, or ends within a line.
pub const CUT_REST: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Suspicion {
    /// It can be taken once it has stayed the same for this long.
    Passes(Duration),
    /// It cannot be taken as it is, for this reason.
    Lasts(&'static str),
}

/// Judges a file against the version in effect. Either may be absent.
pub fn judge(old: Option<&File>, new: Option<&File>, saving: Saving) -> Suspicion {
    let Some(new) = new else { return Suspicion::Passes(LONG_REST) };
    if saving == Saving::Open {
        return Suspicion::Lasts("a writer still holds it open");
    }
    let (old, Some(new)) = (old.and_then(text), text(new)) else { return Suspicion::Passes(REST) };
    let is_cut = old.is_some_and(|old| has_lost_end(old, new));
    let is_broken_off = |old| stops_within_a_line(old, new) || (saving == Saving::InPlace && has_lost_break(old, new));
    if is_cut && old.is_some_and(is_broken_off) {
        return Suspicion::Lasts("it stops in the middle of a line; if it is whole, end it with a line break");
    }
    Suspicion::Passes(match saving {
        Saving::Replaced if is_cut => LONG_REST,
        Saving::Replaced => REST,
        _ if is_cut => CUT_REST,
        _ if old.is_some_and(|old| ends_alike(old, new) || edits_last_line(old, new)) => REST,
        _ if new.ends_with('\n') => GROWING_REST,
        _ => CUT_REST,
    })
}

/// Whether the file is gone, or is shorter and no longer ends as it did.
pub fn is_cut(old: &File, files: &[File]) -> bool {
    let Some(new) = files.iter().find(|new| new.path == old.path) else { return true };
    text(old).zip(text(new)).is_some_and(|(old, new)| has_lost_end(old, new))
}

fn text(file: &File) -> Option<&str> {
    file.source.as_ref().ok().map(|source| source.text.as_str())
}

/// Those that are neither blank nor comments.
fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !line.trim_start().starts_with('#')).collect()
}

fn has_lost_end(old: &str, new: &str) -> bool {
    let (whole, part) = (old.trim_end(), new.trim_end());
    part.len() < whole.len() && (whole.starts_with(part) || !(ends_alike(old, new) || edits_last_line(old, new)))
}

fn stops_within_a_line(old: &str, new: &str) -> bool {
    let rest_of_line = old.strip_prefix(new).and_then(|rest| rest.lines().next());
    !new.is_empty() && !new.ends_with('\n') && rest_of_line.is_some_and(|rest| !rest.trim().is_empty())
}

/// The only sign of a cut within a line that an edit further up leaves.
fn has_lost_break(old: &str, new: &str) -> bool {
    old.ends_with('\n') && !new.is_empty() && !new.ends_with('\n')
}

fn ends_alike(old: &str, new: &str) -> bool {
    let (old, new) = (lines(old), lines(new));
    let Some(last) = old.last().filter(|last| new.last() == Some(last)) else { return old == new };
    // A file that was cut after an earlier line of the same text has that line fewer times.
    let count = |lines: &[&str]| lines.iter().filter(|line| *line == last).count();
    count(&new) >= count(&old) || old.iter().nth_back(1) == new.iter().nth_back(1)
}

/// Whether the last line has another value, and is there to its end.
fn edits_last_line(old: &str, new: &str) -> bool {
    let key = |lines: &[&str]| lines.last().and_then(|line| line.split_once(':')).map(|(key, _)| key.to_owned());
    let (before, after) = (lines(old), lines(new));
    new.ends_with('\n') && before.len() == after.len() && key(&before).is_some() && key(&before) == key(&after)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::yaml::Source;

    pub fn file(text: &str) -> File {
        File { path: "a.yaml".into(), source: Ok(Source::new("a.yaml", text)) }
    }

    #[test]
    fn a_file_is_cut_when_it_has_lost_its_end_but_not_when_it_has_lost_a_middle() {
        let old = file("a: 1\nx: 0\nb: 2\nx: 0\n");
        for (text, cut) in [("", true), ("a: 1\nx: 0\n", true), ("a: 3\nx: 0\nb", true), ("b: 2\nx: 0\n", false)] {
            assert_eq!(is_cut(&old, &[file(text)]), cut, "{text:?}");
        }
        assert!(is_cut(&old, &[]) && is_cut(&old, &[file("a: 3\nx: 0\n")]));
    }

    #[test]
    fn a_file_rests_by_how_it_ends_and_how_it_was_saved() {
        let old = Some("a: 1\nb: 22\n");
        for (old, new, in_place, replaced) in [
            (old, "a: 3\nb: 22\n", REST, REST),
            (old, "a: 1\nb: 3\n", REST, REST),
            (old, "a: 1\nb: 22\n# more\n", REST, REST),
            (old, "a: 1\nb: 22\nc: 3\n", GROWING_REST, REST),
            (old, "a: 1\nlonger: 1\nb: 2", CUT_REST, REST),
            (old, "a: 1\n", CUT_REST, LONG_REST),
            (old, "", CUT_REST, LONG_REST),
            (None, "a: 1\n", GROWING_REST, REST),
        ] {
            let judged = |saving| judge(old.map(file).as_ref(), Some(&file(new)), saving);
            assert_eq!(
                [Saving::InPlace, Saving::Replaced].map(judged),
                [in_place, replaced].map(Suspicion::Passes),
                "{new:?}"
            );
            assert!(matches!(judged(Saving::Open), Suspicion::Lasts(_)));
        }
    }

    #[test]
    fn a_file_that_is_cut_at_any_byte_waits_and_within_a_line_for_ever() {
        let whole = include_str!("../../rules/demo.yaml").trim_end();
        for end in (1..whole.len()).filter(|end| whole.is_char_boundary(*end)) {
            let (part, rest) = whole.split_at(end);
            let judged = judge(Some(&file(whole)), Some(&file(part)), Saving::InPlace);
            match part.ends_with('\n') || rest.starts_with('\n') {
                true => assert_eq!(judged, Suspicion::Passes(CUT_REST), "{part}"),
                false => assert!(matches!(judged, Suspicion::Lasts(_)), "{part}"),
            }
        }
    }

    #[test]
    fn an_edited_file_that_is_cut_within_a_line_waits_for_ever_unless_it_was_renamed_into_place() {
        let judged = |old, saving| judge(Some(&file(old)), Some(&file("a: 3\nb: 2")), saving);
        assert!(matches!(judged("a: 1\nb: 22\n", Saving::InPlace), Suspicion::Lasts(_)));
        assert_eq!(judged("a: 1\nb: 22\n", Saving::Replaced), Suspicion::Passes(LONG_REST));
        assert_eq!(judged("a: 1\nb: 22", Saving::InPlace), Suspicion::Passes(CUT_REST));
    }
}
