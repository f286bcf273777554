//! Finding the definitions in a file or a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::definition::{Definition, KINDS, is_definition, kind_of};
use super::draft::draft;
use super::neighbours::Neighbours;
use super::stand_ins;
use crate::author::scaffold::Draft;
use crate::author::scaffold::edit::{text, walk};
use crate::yaml::{self, Content, Diagnostic, Entry, Node, Source};

/// At least one definition, and the objects that were found with it.
pub(crate) struct Input {
    definitions: Vec<Node>,
    others: Vec<Node>,
    /// The entries that a definition lost to a later one with the same key.
    overridden: Vec<Entry>,
}

impl Input {
    /// None if no object is a definition. Only their instances may stand beside them.
    pub fn of_file(source: &Arc<Source>) -> Result<Option<Input>> {
        let objects = match yaml::read_objects_with_repeats(source) {
            Err(error) if has_definition(&source.text) => return Err(error.into()),
            objects => objects.unwrap_or_default(),
        };
        let found = census(&objects);
        let Some(input) = Input::new(objects) else { return Ok(None) };
        if let Some(stranger) = input.strangers(&input.read()?).first() {
            let error =
                Diagnostic::error(&stranger.place, format!("this mixes kro's definitions with manifests: {found}"));
            return Err(error.help("put the definitions in a file of their own").into());
        }
        Ok(Some(input))
    }

    pub fn of_folder(folder: &Path) -> Result<Input> {
        let mut objects = Vec::new();
        for path in yaml_files(folder)? {
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            match Source::decode(&path, &bytes).and_then(|source| yaml::read_objects_with_repeats(&source)) {
                Ok(found) => objects.extend(found),
                Err(error) if has_definition(&String::from_utf8_lossy(&bytes)) => return Err(error.into()),
                // A project has YAML of all sorts.
                Err(_) => {}
            }
        }
        let found = census(&objects);
        match Input::new(objects) {
            Some(input) => Ok(input),
            None => {
                bail!("{} has no Chart.yaml, watches.yaml or ResourceGraphDefinition; it has {found}", folder.display())
            }
        }
    }

    fn new(objects: Vec<Node>) -> Option<Input> {
        let (mut definitions, mut others): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_definition);
        let overridden = definitions.iter_mut().flat_map(drop_repeats).collect();
        others.iter_mut().for_each(|object| drop(drop_repeats(object)));
        (!definitions.is_empty()).then_some(Input { definitions, others, overridden })
    }

    fn read(&self) -> Result<Vec<Definition<'_>>, Diagnostic> {
        self.definitions.iter().map(Definition::read).collect()
    }

    /// The objects that are no instances.
    fn strangers(&self, definitions: &[Definition]) -> Vec<Node> {
        let is_instance = |object: &Node| definitions.iter().any(|it| it.kind.same_as(&kind_of(object)));
        self.others.iter().filter(|object| !is_instance(object)).cloned().collect()
    }

    /// Each draft with its rule's name.
    pub fn drafts(&self) -> Result<Vec<(String, Draft)>> {
        let (definitions, mut drafts) = (self.read()?, Vec::new());
        let neighbours = Neighbours::new(&definitions, &self.others);
        for (index, definition) in definitions.iter().enumerate() {
            let kind = &definition.kind.name;
            if let Some(earlier) = definitions[..index].iter().find(|it| it.kind.name.eq_ignore_ascii_case(kind)) {
                let message = format!("a kind named {kind} is defined at {} too", earlier.node.place.brief());
                let error = Diagnostic::error(&definition.node.place, message);
                return Err(error.help("convert them one at a time, each with its own --rules and --examples").into());
            }
            let mut draft = draft(definition, &self.others, &neighbours)?;
            draft.notes.iter_mut().for_each(|note| note.insert_str(0, &format!("{kind}: ")));
            drafts.push((kind.to_lowercase(), draft));
        }
        Ok(drafts)
    }

    /// The text of a stand-in file, if any child needs a controller that `dev` lacks.
    pub fn stand_ins(&self) -> Result<Option<String>> {
        stand_ins::write(&self.read()?)
    }

    /// What is said of the input as a whole.
    pub fn notes(&self) -> Result<Vec<String>> {
        let repeats = self.overridden.iter().map(|Entry { key, place, .. }| {
            format!("{}: `{key}` is written again further down, and as for kubectl only the last counts", place.brief())
        });
        let strangers = Some(self.strangers(&self.read()?)).filter(|all| !all.is_empty());
        let left_out = strangers.map(|all| format!("the folder's other objects are left out: {}", census(&all)));
        Ok(repeats.chain(left_out).collect())
    }
}

/// Whether text that could not be read was meant to hold a definition.
fn has_definition(text: &str) -> bool {
    let mut kinds = text.lines().filter_map(|line| line.strip_prefix("kind:"));
    text.contains("kro.run/") && kinds.any(|kind| KINDS.iter().any(|name| kind.contains(name)))
}

/// Keeps the last entry of each key, and gives the others.
fn drop_repeats(object: &mut Node) -> Vec<Entry> {
    let mut dropped = Vec::new();
    walk(object, &mut |_, node| {
        let Content::Map(entries) = &mut node.content else { return };
        let mut seen = BTreeSet::new();
        entries.reverse();
        dropped.extend(entries.extract_if(.., |entry| !seen.insert(entry.key.clone())));
        entries.reverse();
    });
    dropped
}

/// How many objects there are of each kind, in words.
pub(crate) fn census(objects: &[Node]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    objects.iter().for_each(|object| *counts.entry(text(object, &["kind"])).or_default() += 1);
    let counts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind}")));
    if counts.is_empty() { "no object".into() } else { counts.join(", ") }
}

/// In name order. A link to a folder is not followed, since it may lead back.
fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect::<Result<Vec<_>, _>>());
    let (mut paths, mut files) = (listed.with_context(|| format!("cannot read {}", folder.display()))?, Vec::new());
    paths.retain(|path| !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.')));
    paths.sort();
    for path in paths {
        let is_yaml = path.extension().is_some_and(|end| ["yaml", "yml"].iter().any(|it| end.eq_ignore_ascii_case(it)));
        if path.is_dir() && !path.is_symlink() {
            files.extend(yaml_files(&path)?);
        } else if is_yaml && path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}
