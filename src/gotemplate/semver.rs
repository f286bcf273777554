//! Versions and constraints as Masterminds/semver has them, which is not as Cargo does.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Version {
    /// Major, minor and patch.
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub metadata: String,
    pub original: String,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The numbers, the pre-release and the metadata.
fn parts(text: &str) -> Option<(&str, &str, &str)> {
    fn cut(text: &str, sign: char) -> Option<(&str, &str)> {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        text.split_once(sign).map_or(Some((text, "")), |both| both.1.split('.').all(is_word).then_some(both))
    }
    let (rest, metadata) = cut(text.strip_prefix('v').unwrap_or(text), '+')?;
    let (numbers, prerelease) = cut(rest, '-')?;
    let has_leading_zero = |word: &str| word.len() > 1 && word.starts_with('0') && is_digits(word);
    let is_valid = numbers.split('.').count() <= 3 && !prerelease.split('.').any(has_leading_zero);
    is_valid.then_some((numbers, prerelease, metadata))
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let (written, prerelease, metadata) = parts(text)?;
        let mut numbers = [0; 3];
        for (number, digits) in numbers.iter_mut().zip(written.split('.')) {
            *number = digits.parse().ok()?;
        }
        Some(Version { numbers, prerelease: prerelease.into(), metadata: metadata.into(), original: text.into() })
    }

    pub fn compare(&self, other: &Version) -> Ordering {
        /// Numbers come before words.
        fn words(text: &str) -> impl Iterator<Item = Result<u64, &str>> {
            text.split('.').map(|word| word.parse().map_err(|_| word))
        }
        let (ours, theirs) = (&self.prerelease, &other.prerelease);
        let by_numbers = (self.numbers, ours.is_empty()).cmp(&(other.numbers, theirs.is_empty()));
        by_numbers.then_with(|| words(ours).cmp(words(theirs)))
    }

    /// This version with other parts, keeping its `v`.
    pub(super) fn with(&self, numbers: [u64; 3], prerelease: &str, metadata: &str) -> Version {
        let bare = Version { numbers, prerelease: prerelease.into(), metadata: metadata.into(), ..Version::default() };
        Version { original: format!("{}{bare}", if self.original.starts_with('v') { "v" } else { "" }), ..bare }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        let suffixes = [('-', &self.prerelease), ('+', &self.metadata)];
        suffixes.iter().filter(|it| !it.1.is_empty()).try_for_each(|(sign, text)| write!(formatter, "{sign}{text}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    Unequal,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer signs come first.
const SIGNS: [(&str, Operator); 11] = [
    ("!=", Operator::Unequal),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

struct Comparison {
    operator: Operator,
    bound: Version,
    /// How many numbers stand before the end or a wildcard.
    given: usize,
}

/// Whether the version meets the constraint, or nothing if that is not well formed.
pub(crate) fn satisfies(version: &Version, constraint: &str) -> Option<bool> {
    constraint.split("||").try_fold(false, |any, all| Some(meets_all(version, all)? || any))
}

fn meets_all(version: &Version, text: &str) -> Option<bool> {
    let (mut rest, mut holds, mut ends_range) = (text.trim_ascii(), true, false);
    loop {
        let signed = SIGNS.iter().find_map(|(sign, operator)| Some((*operator, rest.strip_prefix(sign)?)));
        let (operator, after) = signed.unwrap_or((if ends_range { Operator::AtMost } else { Operator::Equal }, rest));
        let after = after.trim_ascii_start();
        let (word, after) = after.split_at(after.find(|c: char| c == ',' || c.is_whitespace()).unwrap_or(after.len()));
        rest = after.trim_ascii_start();
        ends_range = rest.starts_with("- ");
        holds &= Comparison::parse(if ends_range { Operator::AtLeast } else { operator }, word)?.holds(version);
        if rest.is_empty() {
            return Some(holds);
        }
        rest = rest.strip_prefix([',', '-']).unwrap_or(rest).trim_ascii_start();
    }
}

impl Comparison {
    fn parse(operator: Operator, text: &str) -> Option<Comparison> {
        let (written, prerelease, _) = parts(text)?;
        let (mut numbers, mut given) = ([0; 3], 0);
        for (index, digits) in written.split('.').enumerate().filter(|it| !matches!(it.1, "x" | "X" | "*")) {
            let number = digits.parse().ok()?;
            if index == given {
                numbers[index] = number;
                given += 1;
            }
        }
        let bound = Version { numbers, prerelease: prerelease.into(), ..Version::default() };
        Some(Comparison { operator, bound, given })
    }

    fn holds(&self, version: &Version) -> bool {
        let Comparison { operator, bound, given } = self;
        let is_exact = *given == 3;
        let takes_prereleases = !bound.prerelease.is_empty() || (*operator == Operator::Unequal && is_exact);
        if !version.prerelease.is_empty() && !takes_prereleases {
            return false;
        }
        let order = version.compare(bound);
        let by_first = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        let by_minor = by_first(if *given == 1 { 1 } else { 2 });
        let is_open = matches!(given, 1 | 2);
        match operator {
            Operator::Equal if is_exact => order.is_eq(),
            Operator::Equal | Operator::Tilde => {
                order.is_ge() && (by_minor.is_eq() || (bound.numbers == [0; 3] && !is_open))
            }
            Operator::Unequal if is_open => by_minor.is_ne() || (*given == 2 && version.prerelease != bound.prerelease),
            Operator::Unequal => order.is_ne(),
            Operator::Above if is_open => by_minor.is_gt(),
            Operator::Above => order.is_gt(),
            Operator::Below => order.is_lt(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost if is_exact => order.is_le(),
            Operator::AtMost => by_minor.is_le(),
            Operator::Caret => {
                let fixed = (1..3).find(|count| bound.numbers[count - 1] > 0 || given == count);
                order.is_ge() && by_first(fixed.unwrap_or(3)).is_eq()
            }
        }
    }
}
