//! Reading the objects that a command is given.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::yaml::{self, Node, Source};

/// The objects in a file; `-` is standard input.
pub fn read_objects(path: &Path) -> Result<Vec<Node>> {
    Ok(yaml::read_objects(&read_source(path)?)?)
}

/// A file's text; `-` is standard input.
pub fn read_source(path: &Path) -> Result<Arc<Source>> {
    let (mut bytes, is_stdin) = (Vec::new(), path == Path::new("-"));
    let read = if is_stdin {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Source::decode(if is_stdin { Path::new("<stdin>") } else { path }, &bytes)?)
}
