//! The source keeps to its layers and its sizes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import only from those before it. Names in one entry are peers, and import nothing from each other.
const LAYERS: &[&[&str]] = &[
    &["yaml"],
    &["kinds"],
    &["object"],
    &["template"],
    &["rule"],
    &["plan"],
    &["cluster"],
    &["engine"],
    &["package"],
    &["sandbox"],
    &["author", "inspect"],
    &["cli"],
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => sources(&path),
        Some(extension) if extension == "rs" => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

fn rank(layer: &str) -> usize {
    LAYERS.iter().position(|peers| peers.contains(&layer)).unwrap_or_else(|| panic!("`{layer}` is not a layer"))
}

#[test]
fn imports_point_down_the_layers() {
    let import = Regex::new(r"\bcrate::(\{[^;]*|\w+)").unwrap();
    let mut upward = Vec::new();
    for folder in fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let own = folder.file_name().unwrap().to_str().unwrap();
        for (path, text) in sources(&folder) {
            let words = import.captures_iter(&text).flat_map(|found| found.get(1).unwrap().as_str().split(['{', ',']));
            let layers = words.filter_map(|word| word.trim().split("::").next());
            let wrong =
                layers.filter(|layer| LAYERS.concat().contains(layer) && *layer != own && rank(layer) >= rank(own));
            upward.extend(wrong.map(|layer| format!("{} imports {layer}", path.display())));
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn every_file_opens_with_its_purpose_and_has_at_most_500_lines() {
    for (path, text) in sources(Path::new("src")).into_iter().chain(sources(Path::new("tests"))) {
        assert!(text.starts_with("//! "), "{} does not say what it is for", path.display());
        assert!(text.lines().count() <= 500, "{} is too long", path.display());
    }
}

#[test]
fn cargo_install_finds_only_one_package() {
    let folders = fs::read_dir(".").unwrap().map(|entry| entry.unwrap());
    let shown = folders.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let packages: Vec<_> = shown.map(|entry| entry.path().join("Cargo.toml")).filter(|path| path.exists()).collect();
    assert_eq!(packages, [] as [PathBuf; 0]);
}
