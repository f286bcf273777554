//! `is version`: versions as images and clusters spell them, which is more loosely than SemVer does.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};
use semver::{Comparator, Op, Prerelease, Version};

use super::data::{invalid, is_none};
use super::weigh::charge;

/// Longer signs come first. `!=` is `=` turned round.
const SIGNS: [(&str, Op); 9] = [
    (">=", Op::GreaterEq),
    ("<=", Op::LessEq),
    ("==", Op::Exact),
    ("!=", Op::Exact),
    (">", Op::Greater),
    ("<", Op::Less),
    ("=", Op::Exact),
    ("~", Op::Tilde),
    ("^", Op::Caret),
];

/// Alternatives, in one of which every comparison must hold.
pub(super) struct Constraint(Vec<Vec<Comparison>>);

struct Comparison {
    comparator: Comparator,
    is_negated: bool,
}

pub(super) fn is_version(state: &State, value: &Value, constraint: &Value) -> Result<bool, Error> {
    let text = |value: &Value| matches!(value.kind(), ValueKind::String | ValueKind::Number).then(|| value.to_string());
    let (version, constraint) = (text(value).unwrap_or_default(), text(constraint).unwrap_or_default());
    charge(state, 2 + (version.len() + constraint.len()) as u64 / 4)?;
    let constraint = Constraint::parse(&constraint)
        .ok_or_else(|| invalid("version: the constraint is not valid; write it like `>=1.2, <2`"))?;
    if is_none(value) {
        return Ok(false);
    }
    let Comparator { major, minor, patch, pre, .. } = parse(&version, Op::Exact)
        .ok_or_else(|| invalid("version: the value is not a version, such as v1.2 or 17.6.1"))?;
    let version = Version { pre, ..Version::new(major, minor.unwrap_or(0), patch.unwrap_or(0)) };
    Ok(constraint.0.iter().any(|all| all.iter().all(|comparison| comparison.holds(&version))))
}

impl Constraint {
    pub(super) fn parse(text: &str) -> Option<Constraint> {
        let all = |text: &str| text.split(',').map(comparisons).collect::<Option<Vec<_>>>();
        let alternatives = text.split("||").map(|text| Some(all(text)?.into_iter().flatten().collect()));
        alternatives.collect::<Option<_>>().map(Constraint)
    }
}

/// One or more, with spaces between them.
fn comparisons(text: &str) -> Option<Vec<Comparison>> {
    let (mut words, mut found) = (text.split_whitespace(), Vec::new());
    while let Some(word) = words.next() {
        let (sign, op) = SIGNS.into_iter().find(|(sign, _)| word.starts_with(sign)).unwrap_or(("", Op::Exact));
        let mut version = if word == sign { words.next()? } else { &word[sign.len()..] };
        while let Some(start) = [".x", ".X", ".*"].iter().find_map(|any| version.strip_suffix(any)) {
            version = start;
        }
        found.push(Comparison { comparator: parse(version, op)?, is_negated: sign == "!=" });
    }
    (!found.is_empty()).then_some(found)
}

/// One to three numbers, perhaps after a `v` and before a `-suffix` or a `+build`.
fn parse(text: &str, op: Op) -> Option<Comparator> {
    let text = text.strip_prefix(['v', 'V']).unwrap_or(text).split('+').next()?;
    let (numbers, suffix) = text.split_once('-').map_or((text, None), |(numbers, suffix)| (numbers, Some(suffix)));
    let mut numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    if numbers.len() > 3 || suffix == Some("") {
        return None;
    }
    let mut pre = Prerelease::EMPTY;
    if let Some(suffix) = suffix {
        // SemVer refuses the `_` and the leading zeros of tags such as `1.2-ubuntu_22.04`.
        let part = |part: &str| part.parse::<u64>().map_or(part.replace('_', "-"), |number| number.to_string());
        pre = Prerelease::new(&suffix.split('.').map(part).collect::<Vec<_>>().join(".")).ok()?;
        numbers.resize(3, 0);
    }
    Some(Comparator {
        op,
        major: *numbers.first()?,
        minor: numbers.get(1).copied(),
        patch: numbers.get(2).copied(),
        pre,
    })
}

impl Comparison {
    /// A suffix is more often a flavour, as in `1.30.2-gke.1`, than a pre-release. So it counts only against another.
    fn holds(&self, version: &Version) -> bool {
        let Comparator { major, minor, patch, pre, .. } = &self.comparator;
        let release = Version::new(version.major, version.minor, version.patch);
        let has_same_numbers = (*major, *minor, *patch) == (release.major, Some(release.minor), Some(release.patch));
        self.comparator.matches(if has_same_numbers && !pre.is_empty() { version } else { &release }) != self.is_negated
    }
}
