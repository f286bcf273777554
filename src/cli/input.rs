//! Reading the objects that a command is given.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::kinds::Kind;
use crate::object::Name;
use crate::rule::Rule;
use crate::rule::files::unreadable;
use crate::yaml::{self, Diagnostic, Node, Place, Source, nearest};

/// For a file of CRDs.
const MAX_MIXED_BYTES: usize = 256 << 20;

/// The objects in a file, or in a folder's files; `-` is standard input.
pub fn read_objects(path: &Path) -> Result<Vec<Node>> {
    let mut objects = Vec::new();
    for file in if path.is_dir() { files(path) } else { vec![path.into()] } {
        objects.extend(yaml::read_objects(&read_source(&file)?)?);
    }
    Ok(objects)
}

/// The files that kubectl reads for a path. A pipe is left out, since it can be read only once.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let is_manifest = |file: &PathBuf| file.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
    let mut files: Vec<PathBuf> = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).filter(is_manifest).collect(),
        Err(_) => vec![path.into()],
    };
    files.retain(|file| file.is_file());
    files.sort();
    files
}

/// A file's text; `-` is standard input.
pub fn read_source(path: &Path) -> Result<Arc<Source>> {
    let (shown, bytes) = read(path, u64::MAX).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Source::decode(shown, &bytes)?)
}

/// The objects in a file that may hold other documents too, such as a kustomization.
pub fn read_objects_among_others(path: &Path) -> Result<Vec<Node>, Diagnostic> {
    let (shown, bytes) = read(path, MAX_MIXED_BYTES as u64 + 1).map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MAX_MIXED_BYTES {
        let message = format!("the file is past the limit of {} MiB", MAX_MIXED_BYTES >> 20);
        return Err(Diagnostic::error(&Place::file(shown), message).help("split it"));
    }
    let objects = |document: Node| match document.get("items").and_then(|items| items.list().ok()) {
        Some(items) => items.to_vec(),
        None => vec![document],
    };
    Ok(yaml::read(&Source::decode(shown, &bytes)?)?.into_iter().flat_map(objects).collect())
}

/// The name to show for it, and its first bytes.
fn read(path: &Path, most: u64) -> io::Result<(&Path, Vec<u8>)> {
    let (mut bytes, is_stdin) = (Vec::new(), path == Path::new("-"));
    let reader: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    reader.take(most).read_to_end(&mut bytes)?;
    Ok((if is_stdin { Path::new("<stdin>") } else { path }, bytes))
}

/// Why an object that looks like a parent is none.
pub fn near_miss(node: &Node, object: &Value, rules: &[Arc<Rule>]) -> Option<Diagnostic> {
    let (kind, at) = (Kind::of(object), &node.get("kind")?.place);
    let watches = || rules.iter().map(|rule| &rule.watch);
    let serving = || rules.iter().filter(|rule| rule.serves(&kind)).map(|rule| &rule.watch);
    if let Some(watch) = serving().next() {
        let is_selected = serving().any(|watch| watch.selector.matches_object(object));
        let message = format!("{} {} is no parent, since its labels do not match", kind.name, Name::of(object));
        return (!is_selected)
            .then(|| Diagnostic::warning(at, message).help(format!("the rule selects `{}`", watch.selector)));
    }
    let is_near = |watched: &Kind| {
        let is_alike = nearest(&kind.name, [watched.name.as_str()]).is_some() && crate::kinds::builtin(&kind).is_none();
        is_alike || (watched.api_version == kind.api_version && watched.group().contains('.') && !kind.name.is_ascii())
    };
    let near = watches().find(|watch| is_near(&watch.kind))?;
    Some(Diagnostic::warning(at, format!("no rule watches {kind}")).help(format!("did you mean {}?", near.kind)))
}
