//! Rule files as the ConfigMap that the pod mounts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::rule::files::Sort;
use crate::yaml::Source;

/// What the API server allows for the values of one ConfigMap.
const MAX_BYTES: usize = 1 << 20;
const MAX_KEY_LENGTH: usize = 253;

/// Each file's text under its name. A ConfigMap has no folders.
pub fn data(files: &[Arc<Source>]) -> Result<BTreeMap<&str, &str>> {
    let mut by_key = BTreeMap::new();
    for file in files {
        let key = key(&file.path)?;
        if let Some(other) = by_key.insert(key, file) {
            bail!(
                "{} and {} would both be {key} in the ConfigMap, which has no folders: rename one",
                other.path.display(),
                file.path.display()
            );
        }
    }
    let size: usize = files.iter().map(|file| file.text.len()).sum();
    if let Some(largest) = files.iter().max_by_key(|file| file.text.len()).filter(|_| size > MAX_BYTES) {
        bail!(
            "the rules take {size} bytes and a ConfigMap holds {MAX_BYTES}; the largest file is {} with {}. \
             Divide them between two operators, each with its own name",
            largest.path.display(),
            largest.text.len()
        );
    }
    Ok(by_key.into_iter().map(|(key, file)| (key, file.text.as_str())).collect())
}

fn key(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    ensure!(
        (1..=MAX_KEY_LENGTH).contains(&name.len()) && name.chars().all(allowed),
        "{} cannot be a ConfigMap's key: rename it, using only letters, digits, '-', '_' and '.'",
        path.display()
    );
    // A file that is named on the command line is read whatever it is called, but the pod reads a folder.
    ensure!(
        Sort::of(path) == Some(Sort::Rules) && !name.starts_with('.'),
        "the pod would skip {}: give it a name that ends in .yaml, but not in .test.yaml, and starts with no dot",
        path.display()
    );
    Ok(name)
}
