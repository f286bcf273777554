//! `.helmignore`.

use crate::gotemplate::Glob;

/// Hidden files among the templates, such as an editor's, are always left out.
const ALWAYS: &str = "templates/.?*";

pub(super) struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    is_negated: bool,
    is_for_folders: bool,
    /// A rule with no `/` is matched against the last name alone.
    is_for_path: bool,
}

impl Ignore {
    /// The error is the number of a line that is no rule.
    pub fn parse(text: &str) -> Result<Ignore, usize> {
        let lines = text.trim_start_matches('\u{FEFF}').lines().chain([ALWAYS]).map(str::trim).zip(1..);
        let rules = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        rules.map(|(line, number)| Rule::parse(line).ok_or(number)).collect::<Result<_, _>>().map(Ignore)
    }

    /// In Helm, a rule with `!` brings nothing back. It leaves out all that it does not match.
    pub fn leaves_out(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let subject = if rule.is_for_path { path } else { name };
            rule.is_negated != ((is_folder || !rule.is_for_folders) && rule.glob.matches(subject.as_bytes()))
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Rule> {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        Some(Rule {
            glob: Glob::plain(pattern.strip_prefix('/').unwrap_or(pattern)).filter(|_| !line.contains("**"))?,
            is_negated: line.starts_with('!'),
            is_for_folders: line.ends_with('/'),
            is_for_path: pattern.contains('/'),
        })
    }
}
