//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! The two engines find the same matches, but their syntaxes part in many small ways: `\d`, `\w`, `\s` and `\b` are
//! ASCII in Go, `{` and `[` can stand for themselves, and `\Q..\E` and octal escapes exist. So a pattern is parsed as Go
//! parses it, and written out again in a form that can be read in one way only. No error repeats the pattern.

use std::fmt::Write as _;

use regex::Regex;

const MAX_COUNT: u64 = 1000;
const MAX_NESTING: usize = 60;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];
const NO_CHARACTER: &str = r"[^\x{0}-\x{10FFFF}]";
const BAD_ESCAPE: Fault = "it has an escape that Go does not know, or a back-reference";

pub(crate) type Fault = &'static str;

pub(crate) struct Translation {
    /// In the `regex` crate's syntax, with the same groups, all unnamed.
    pub text: String,
    /// The name of each group from the first on; empty if it has none.
    pub names: Vec<String>,
    pub size: Size,
    /// Whether a match can be of any length.
    pub is_unbounded: bool,
}

/// How large an expression is, once its counted repeats are written out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub atoms: u64,
    /// Each is worth hundreds of atoms to compile.
    pub unicode_classes: u64,
    /// The greatest product of nested counts.
    copies: u64,
}

impl Size {
    const ATOM: Size = Size { atoms: 1, unicode_classes: 0, copies: 1 };

    fn and(self, next: Size) -> Size {
        Size {
            atoms: self.atoms + next.atoms,
            unicode_classes: self.unicode_classes + next.unicode_classes,
            copies: self.copies.max(next.copies),
        }
    }

    fn times(self, count: u64) -> Size {
        let at_least_once = count.max(1);
        Size {
            atoms: self.atoms * at_least_once + 1,
            unicode_classes: self.unicode_classes * at_least_once,
            copies: self.copies * count,
        }
    }
}

pub(crate) fn translate(pattern: &str) -> Result<Translation, Fault> {
    let mut parser = Parser { rest: pattern, names: Vec::new(), is_unbounded: false };
    let Piece { text, size } = parser.alternatives(Flags::default(), 0)?;
    if !parser.rest.is_empty() {
        return Err("a `)` closes no group");
    }
    Ok(Translation { text, size, names: parser.names, is_unbounded: parser.is_unbounded })
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    ungreedy: bool,
}

/// A part of the translation. Its flags are spelt out in it.
#[derive(Default)]
struct Piece {
    text: String,
    size: Size,
}

impl Piece {
    fn atom(text: &str) -> Piece {
        Piece { text: text.into(), size: Size::ATOM }
    }

    fn literal(code: u32, flags: Flags) -> Piece {
        Piece::atom(&char::from_u32(code).map_or(NO_CHARACTER.into(), |_| format!(r"\x{{{code:X}}}"))).cased(flags)
    }

    fn cased(self, flags: Flags) -> Piece {
        if flags.ignore_case { Piece { text: format!("(?i:{})", self.text), ..self } } else { self }
    }

    fn push(&mut self, next: &Piece) {
        self.text += &next.text;
        self.size = self.size.and(next.size);
    }
}

/// At least so many times, and at most so many if there is a bound.
struct Repeat(u64, Option<u64>);

struct Parser<'a> {
    rest: &'a str,
    names: Vec<String>,
    is_unbounded: bool,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Up to the end, or to a `)`, which is left.
    fn alternatives(&mut self, mut flags: Flags, depth: usize) -> Result<Piece, Fault> {
        if depth > MAX_NESTING {
            return Err("its groups are nested past the limit of 60");
        }
        let (mut whole, mut branch, mut was_repeat) = (Piece::default(), Vec::<Piece>::new(), false);
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let repeat = self.repeat();
            let is_repeat = repeat.is_some();
            if let Some(repeat) = repeat {
                if was_repeat {
                    return Err("a repeat follows another");
                }
                let subject = branch.pop().ok_or("a repeat has nothing before it")?;
                branch.push(self.repeated(&subject, repeat, flags)?);
            } else if self.eat("|") {
                branch.drain(..).chain([Piece::atom("|")]).for_each(|piece| whole.push(&piece));
            } else if self.eat(r"\Q") {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                branch.extend(quoted.chars().map(|it| Piece::literal(it.into(), flags)));
                self.rest = rest;
            } else if self.eat("(") {
                branch.extend(self.group(&mut flags, depth)?);
            } else {
                branch.push(self.atom(flags)?);
            }
            was_repeat = is_repeat;
        }
        branch.iter().for_each(|piece| whole.push(piece));
        Ok(whole)
    }

    /// A `{` that starts no well-formed count is left, to stand for itself.
    fn repeat(&mut self) -> Option<Repeat> {
        for (sign, repeat) in [("*", Repeat(0, None)), ("+", Repeat(1, None)), ("?", Repeat(0, Some(1)))] {
            if self.eat(sign) {
                return Some(repeat);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let count = |digits: &str| {
            let is_number = !digits.contains(',') && (digits == "0" || digits.starts_with(|c| c != '0'));
            is_number.then(|| digits.parse().unwrap_or(u64::MAX))
        };
        let repeat = match counts.split_once(',') {
            None => Repeat(count(counts)?, count(counts)),
            Some((least, "")) => Repeat(count(least)?, None),
            Some((least, most)) => Repeat(count(least)?, Some(count(most)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(repeat)
    }

    fn repeated(&mut self, subject: &Piece, Repeat(least, most): Repeat, flags: Flags) -> Result<Piece, Fault> {
        let count = most.unwrap_or(least.max(1));
        if least > count {
            return Err("a repeat's first count is above its second");
        }
        if count.saturating_mul(subject.size.copies.max(1)) > MAX_COUNT {
            return Err("a repeat's count, times those inside it, is past the limit of 1000");
        }
        self.is_unbounded |= most.is_none();
        let lazy = if self.eat("?") == flags.ungreedy { "" } else { "?" };
        let most = most.map_or(String::new(), |most| most.to_string());
        Ok(Piece { text: format!("{}{{{least},{most}}}{lazy}", subject.text), size: subject.size.times(count) })
    }

    /// What follows a `(`. Nothing if it only sets flags.
    fn group(&mut self, outer: &mut Flags, depth: usize) -> Result<Option<Piece>, Fault> {
        let (mut flags, mut open) = (*outer, "(");
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("Go has no lookahead or lookbehind");
        } else if self.eat("?P<") || self.eat("?<") {
            let named = self.rest.split_once('>').filter(|(name, _)| !name.is_empty() && name.chars().all(is_word));
            let (name, rest) = named.ok_or("a group's name must be letters, digits and `_`")?;
            self.names.push(name.into());
            self.rest = rest;
        } else if self.eat("?") {
            self.flags(&mut flags)?;
            if self.next() == Some(')') {
                *outer = flags;
                return Ok(None);
            }
            open = "(?:";
        } else {
            self.names.push(String::new());
        }
        let inner = self.alternatives(flags, depth + 1)?;
        self.next().ok_or("a `(` is not closed")?;
        Ok(Some(Piece { text: format!("{open}{})", inner.text), size: inner.size.and(Size::ATOM) }))
    }

    /// Up to a `:` or a `)`, which is left.
    fn flags(&mut self, flags: &mut Flags) -> Result<(), Fault> {
        const UNKNOWN: Fault = "after `(?` Go takes only a group's name, or the flags i, m, s and U";
        let (letters, rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or(UNKNOWN)?);
        let (set, cleared) = letters.split_once('-').unwrap_or((letters, ""));
        if letters.ends_with('-') {
            return Err(UNKNOWN);
        }
        for (letter, value) in set.chars().map(|it| (it, true)).chain(cleared.chars().map(|it| (it, false))) {
            match letter {
                'i' => flags.ignore_case = value,
                'm' => flags.multi_line = value,
                's' => flags.dot_matches_newline = value,
                'U' => flags.ungreedy = value,
                _ => return Err(UNKNOWN),
            }
        }
        self.rest = rest;
        Ok(())
    }

    fn atom(&mut self, flags: Flags) -> Result<Piece, Fault> {
        let fixed = [
            ("^", if flags.multi_line { "(?m:^)" } else { r"\A" }),
            ("$", if flags.multi_line { "(?m:$)" } else { r"\z" }),
            (".", if flags.dot_matches_newline { "(?s:.)" } else { "." }),
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ];
        if let Some((_, text)) = fixed.iter().find(|(written, _)| self.eat(written)) {
            return Ok(Piece::atom(text));
        }
        if self.eat("[") {
            return Ok(self.class()?.cased(flags));
        }
        match self.escaped_class()? {
            Some(class) => Ok(class.cased(flags)),
            None => Ok(Piece::literal(self.character()?, flags)),
        }
    }

    /// What follows a `[`.
    fn class(&mut self) -> Result<Piece, Fault> {
        let open = if self.eat("^") { "[^" } else { "[" };
        let mut members = Piece::default();
        // A `]` that comes first stands for itself.
        while members.text.is_empty() || !self.eat("]") {
            if let Some(class) = self.posix_class()?.map_or_else(|| self.escaped_class(), |it| Ok(Some(it)))? {
                members.push(&class);
                continue;
            }
            let low = self.character()?;
            let high = if !self.rest.starts_with("-]") && self.eat("-") { self.character()? } else { low };
            if high < low {
                return Err("a range in `[...]` runs backwards");
            }
            // Surrogates are in no text, and the `regex` crate refuses to name them.
            let (low, high) = (char::from_u32(low).unwrap_or('\u{E000}'), char::from_u32(high).unwrap_or('\u{D7FF}'));
            if low <= high {
                let _ = write!(members.text, r"\x{{{:X}}}-\x{{{:X}}}", u32::from(low), u32::from(high));
            } else {
                members.text += NO_CHARACTER;
            }
        }
        Ok(Piece { text: format!("{open}{}]", members.text), size: Size { atoms: 1, copies: 1, ..members.size } })
    }

    fn posix_class(&mut self) -> Result<Option<Piece>, Fault> {
        let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|it| it.split_once(":]")) else {
            return Ok(None);
        };
        if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
            return Err("it has a `[:class:]` that Go does not know");
        }
        self.rest = rest;
        Ok(Some(Piece::atom(&format!("[[:{name}:]]"))))
    }

    /// `\d` and its like, or `\p{Name}`.
    fn escaped_class(&mut self) -> Result<Option<Piece>, Fault> {
        const UNKNOWN: Fault = "it has a `\\p` class that is no Unicode category or script";
        let Some(letter) = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next()) else { return Ok(None) };
        let members = match letter.to_ascii_lowercase() {
            'd' => Some("0-9"),
            's' => Some(r"\t\n\f\r "),
            'w' => Some("0-9A-Za-z_"),
            'p' => None,
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let sign = |is_negated| if is_negated { "^" } else { "" };
        if let Some(members) = members {
            return Ok(Some(Piece::atom(&format!("[{}{members}]", sign(letter.is_uppercase())))));
        }
        let (name, rest) = match self.rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}'),
            None => self.rest.split_at_checked(1),
        }
        .ok_or(UNKNOWN)?;
        self.rest = rest;
        let is_negated = letter.is_uppercase() != name.starts_with('^');
        let name = name.strip_prefix('^').unwrap_or(name);
        // Repeated no times, the class is looked up and not compiled.
        let exists = |class: &String| name.chars().all(is_word) && Regex::new(&format!("{class}{{0}}")).is_ok();
        let class = ["gc", "sc"].iter().map(|property| format!(r"\p{{{property}={name}}}")).find(exists);
        let text = format!("[{}{}]", sign(is_negated), class.ok_or(UNKNOWN)?);
        Ok(Some(Piece { text, size: Size { unicode_classes: 1, ..Size::ATOM } }))
    }

    /// The code of one character, which may be escaped.
    fn character(&mut self) -> Result<u32, Fault> {
        let first = self.next().ok_or("a `[` is not closed")?;
        if first != '\\' {
            return Ok(first.into());
        }
        let octal = self.rest.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
        let (digits, rest, radix) = if octal > 1 || self.rest.starts_with('0') {
            (&self.rest[..octal], &self.rest[octal..], 8)
        } else if self.eat("x") {
            let split = self.rest.strip_prefix('{').map_or(self.rest.split_at_checked(2), |it| it.split_once('}'));
            split.map(|(digits, rest)| (digits, rest, 16)).ok_or(BAD_ESCAPE)?
        } else {
            return match self.next().ok_or("it ends in a backslash")? {
                'a' => Ok(0x07),
                't' => Ok(0x09),
                'n' => Ok(0x0A),
                'v' => Ok(0x0B),
                'f' => Ok(0x0C),
                'r' => Ok(0x0D),
                other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other.into()),
                _ => Err(BAD_ESCAPE),
            };
        };
        self.rest = rest;
        let code = u32::from_str_radix(digits, radix).ok();
        code.filter(|code| !digits.starts_with('+') && *code <= char::MAX.into()).ok_or(BAD_ESCAPE)
    }
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
