//! The rules of a folder as a whole: libraries, unique names, and each file's last good version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::charts::{self, Charts, Listings, Loader};
use super::files::{self, File, Sort};
use super::library::Library;
use super::{Rule, parse};
use crate::kinds::Kind;
use crate::yaml::{self, Diagnostic, Diagnostics, Node};

#[derive(Debug, Default, Clone)]
pub struct RuleSet {
    /// The usable rules, by name.
    pub rules: Vec<Arc<Rule>>,
    /// The files that they were read from.
    pub files: Vec<File>,
    /// Errors and warnings about those files, in file order.
    pub diagnostics: Vec<Diagnostic>,
    libraries: BTreeMap<String, Arc<Library>>,
    pub(crate) charts: Charts,
}

/// Reads a rules folder, or one file.
pub fn load(path: &Path) -> RuleSet {
    load_all(&[path.into()])
}

/// Reads several as one set. If any cannot be read, there are no rules: its path may be a slip.
pub(crate) fn load_all(paths: &[PathBuf]) -> RuleSet {
    let mut found = Diagnostics::default();
    let read = |path: &PathBuf| {
        let explain = |error| files::unreadable(path, &error).help("name the folder or file with --rules");
        found.keep(files::read(path, Sort::Rules).map_err(explain))
    };
    let of_roots = Vec::from_iter(paths.iter().filter_map(read));
    match found.errors() {
        0 => RuleSet::default().update(files::unite(of_roots)),
        _ => RuleSet { diagnostics: found.into_sorted(), ..RuleSet::default() },
    }
}

fn file_of(rule: &Rule) -> &Path {
    &rule.place.source.path
}

impl RuleSet {
    /// The rules of one file that is in memory.
    pub fn from_text(path: &str, text: &str) -> RuleSet {
        RuleSet::default().update(vec![File { path: path.into(), source: Ok(yaml::Source::new(path, text)) }])
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// The set for these files. Where a file has an error, what it last defined stays, unless it is defined anew.
    pub fn update(&self, files: Vec<File>) -> RuleSet {
        let listings = charts::list(&files);
        self.update_with(files, listings)
    }

    /// The same, with each chart as it was listed.
    pub(crate) fn update_with(&self, files: Vec<File>, listings: Listings) -> RuleSet {
        let mut found = Diagnostics::default();
        let mut broken: Vec<PathBuf> = Vec::new();
        let mut documents: Vec<(&Path, Node)> = Vec::new();
        for file in &files {
            match found.keep(file.source.clone().and_then(|source| yaml::read(&source))) {
                Some(nodes) => documents.extend(nodes.into_iter().map(|node| (&*file.path, node))),
                None => broken.push(file.path.clone()),
            }
        }
        let (libraries, rules): (Vec<_>, Vec<_>) =
            documents.iter().partition(|(_, node)| node.entry("library").is_some());
        let libraries = self.libraries(&libraries, &mut broken, &mut found);

        let (mut candidates, mut charts) = (Vec::new(), Loader::new(&self.charts, listings));
        for (path, node) in rules {
            // Parsing counts the errors so far, so one list for all rules would take quadratic time.
            let mut own = Diagnostics::default();
            let rule = parse::rule(node, &libraries, &mut charts, &mut own);
            found.extend(own);
            match rule {
                Some(rule) => candidates.push(Arc::new(rule)),
                None => broken.push(path.into()),
            }
        }
        // In a clash, a rule that claims only what it had wins over one that claims more, whatever the files' order.
        let earlier =
            |rule: &Rule| self.rules.iter().find(|old| old.name == rule.name && file_of(old) == file_of(rule));
        let (mut ranked, newcomers): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| earlier(it).is_some());
        ranked.extend(self.last_good(&broken, &ranked));
        ranked.sort_by_key(|rule| earlier(rule).is_none_or(|old| claims(old) != claims(rule)));
        let mut rules: Vec<Arc<Rule>> = Vec::new();
        for rule in ranked.into_iter().chain(newcomers) {
            match rules.iter().find_map(|other| clash(&rule, other)) {
                Some(diagnostic) => {
                    found.push(diagnostic);
                    broken.push(file_of(&rule).into());
                }
                None => rules.push(rule),
            }
        }
        for old in self.last_good(&broken, &rules) {
            if rules.iter().all(|other| clash(&old, other).is_none()) {
                rules.push(old);
            }
        }
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        RuleSet { rules, files, diagnostics: found.into_sorted(), libraries, charts: charts.finish() }
    }

    fn last_good(&self, broken: &[PathBuf], defined: &[Arc<Rule>]) -> Vec<Arc<Rule>> {
        let stays = |old: &&Arc<Rule>| {
            broken.iter().any(|path| file_of(old).starts_with(path)) && defined.iter().all(|new| new.name != old.name)
        };
        self.rules.iter().filter(stays).cloned().collect()
    }

    fn libraries(
        &self,
        documents: &[&(&Path, Node)],
        broken: &mut Vec<PathBuf>,
        found: &mut Diagnostics,
    ) -> BTreeMap<String, Arc<Library>> {
        let mut parsed = Vec::new();
        for (path, node) in documents {
            match Library::parse(node, found) {
                Some(library) => parsed.push(Arc::new(library)),
                None => broken.push(path.into()),
            }
        }
        let file = |library: &Library| library.place.source.path.clone();
        let is_new = |library: &Library| self.libraries.get(&library.name).is_none_or(|old| file(old) != file(library));
        parsed.sort_by_key(|library| is_new(library));
        let mut libraries: BTreeMap<String, Arc<Library>> = BTreeMap::new();
        for library in parsed {
            if let Some(first) = libraries.get(&library.name) {
                let message = format!("the library `{}` is defined already, at {}", library.name, first.place);
                found.push(Diagnostic::error(&library.place, message).help("rename one of them"));
            } else {
                libraries.insert(library.name.clone(), library);
            }
        }
        for old in self.libraries.values().filter(|old| broken.iter().any(|path| file(old).starts_with(path))) {
            libraries.entry(old.name.clone()).or_insert_with(|| old.clone());
        }
        libraries
    }
}

/// All that [`clash`] looks at, but for the name.
fn claims(rule: &Rule) -> (&[String], Option<&Kind>) {
    (&rule.formerly, rule.writes_status().then_some(&rule.watch.kind))
}

fn clash(rule: &Rule, other: &Rule) -> Option<Diagnostic> {
    if let Some(name) = rule.names().find(|name| other.names().any(|taken| taken == *name)) {
        let message = format!("the name `{name}` belongs to the rule at {}", other.place);
        return Some(Diagnostic::error(&rule.place, message).help("give one of them another `name`"));
    }
    (rule.writes_status() && other.writes_status() && rule.watch.kind.same_as(&other.watch.kind)).then(|| {
        let message = format!("the rule `{}` at {} writes the status of this kind already", other.name, other.place);
        Diagnostic::error(&rule.place, message)
            .help("only one rule for a kind may have `crd`, `status` or `conditions`")
    })
}
