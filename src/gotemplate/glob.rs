//! Patterns of paths: those of `.Files.Glob`, and the narrower ones of `.helmignore`.

use std::fmt::Write as _;

use regex::bytes::{Regex, RegexBuilder};

const MAX_LENGTH: usize = 1024;

pub(crate) struct Glob(Regex);

impl Glob {
    /// With `**`, `{a,b}` and `[!a]`. Nothing if the pattern is not well formed.
    pub fn extended(pattern: &str) -> Option<Glob> {
        Glob::compile(pattern, true)
    }

    /// As Go's `filepath.Match`.
    pub fn plain(pattern: &str) -> Option<Glob> {
        Glob::compile(pattern, false)
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        self.0.is_match(path)
    }

    fn compile(pattern: &str, is_extended: bool) -> Option<Glob> {
        if pattern.len() > MAX_LENGTH {
            return None;
        }
        let (mut text, mut open_braces, mut is_in_class) = (String::from(r"(?s)\A"), 0, false);
        let mut signs = pattern.chars().peekable();
        while let Some(sign) = signs.next() {
            let meaning = match sign {
                ']' if is_in_class => "]",
                '-' if is_in_class => "-",
                _ if is_in_class => "",
                '[' if signs.next_if_eq(if is_extended { &'!' } else { &'^' }).is_some() => "[^",
                '[' => "[",
                '*' if is_extended && signs.next_if_eq(&'*').is_some() => ".*",
                '*' => "[^/]*",
                '?' => "[^/]",
                '{' if is_extended => "(?:",
                ',' if open_braces > 0 => "|",
                '}' if open_braces > 0 => ")",
                _ => "",
            };
            match meaning {
                "[" | "[^" | "]" => is_in_class = !is_in_class,
                "(?:" => open_braces += 1,
                ")" => open_braces -= 1,
                "" => write!(text, r"\x{{{:X}}}", u32::from(if sign == '\\' { signs.next()? } else { sign })).ok()?,
                _ => {}
            }
            text += meaning;
        }
        RegexBuilder::new(&(text + r"\z")).nest_limit(40).build().ok().map(Glob)
    }
}
