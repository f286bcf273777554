//! Rule files and their charts as the ConfigMap that the pod mounts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::rule::charts::packed_name;
use crate::rule::files::Sort;
use crate::rule::{ChartChild, Rule};
use crate::yaml::Source;

/// What the API server allows for the values of one ConfigMap.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_KEY_LENGTH: usize = 253;
pub const CHART_CURE: &str = "Copy the rules and their charts into the image, and name that folder with \
                              --rules-in-image; or list what a chart does not need in its .helmignore";

/// Adds each file's text under its name, and each chart as an archive. A ConfigMap has no folders.
pub fn fill(config_map: &mut Value, files: &[Arc<Source>], rules: &[Arc<Rule>]) -> Result<()> {
    let texts = texts(files)?;
    let archives = Vec::from_iter(charts(rules)?.into_iter().map(|(key, it)| (key, it, it.chart.package().pack())));
    let of_files: usize = files.iter().map(|file| file.text.len()).sum();
    if let Some(largest) = files.iter().max_by_key(|file| file.text.len()).filter(|_| of_files > MAX_BYTES) {
        bail!(
            "the rules take {of_files} bytes and a ConfigMap holds {MAX_BYTES}; the largest file is {} with {}. \
             Divide them between two operators, each with its own name, or use --rules-in-image",
            largest.path.display(),
            largest.text.len()
        );
    }
    let size = of_files + archives.iter().map(|(.., bytes)| bytes.len()).sum::<usize>();
    if let Some((_, largest, bytes)) = archives.iter().max_by_key(|it| it.2.len()).filter(|_| size > MAX_BYTES) {
        bail!(
            "the rules and their packed charts take {size} bytes and a ConfigMap holds {MAX_BYTES}; the largest chart \
             is {} with {}. {CHART_CURE}",
            largest.path,
            bytes.len()
        );
    }
    config_map["data"] = json!(texts);
    for (key, _, bytes) in archives {
        config_map["binaryData"][key] = BASE64_STANDARD.encode(bytes).into();
    }
    Ok(())
}

/// Writes a ConfigMap's files to a folder, as the kubelet would.
pub fn unpack(config_map: &Value, folder: &Path) -> Result<()> {
    for part in ["data", "binaryData"] {
        for (key, value) in config_map[part].as_object().into_iter().flatten() {
            ensure!(is_key(key), "{key} cannot be a ConfigMap's key");
            let text = value.as_str().unwrap_or_default();
            fs::write(folder.join(key), if part == "data" { text.into() } else { BASE64_STANDARD.decode(text)? })?;
        }
    }
    Ok(())
}

fn texts(files: &[Arc<Source>]) -> Result<BTreeMap<&str, &str>> {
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
    Ok(by_key.into_iter().map(|(key, file)| (key, file.text.as_str())).collect())
}

fn charts(rules: &[Arc<Rule>]) -> Result<BTreeMap<String, &ChartChild>> {
    let mut by_key = BTreeMap::new();
    for (_, chart) in rules.iter().flat_map(|rule| rule.charts()) {
        let key = packed_name(&chart.path);
        let first: &ChartChild = by_key.entry(key.clone()).or_insert(chart);
        ensure!(
            first.chart.package().digest() == chart.chart.package().digest(),
            "the charts that {} and {} name differ, and would both be {key} in the ConfigMap, which has no folders: \
             rename one",
            first.place,
            chart.place
        );
    }
    Ok(by_key)
}

fn is_key(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    (1..=MAX_KEY_LENGTH).contains(&name.len()) && name.chars().all(allowed)
}

fn key(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    ensure!(
        is_key(name),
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
