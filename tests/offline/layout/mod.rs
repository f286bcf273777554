//! The source keeps to its layers and its sizes, and has no import cycles.

mod cycles;
mod imports;
mod layers;

use std::fs;
use std::path::{Path, PathBuf};

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => sources(&path),
        Some(extension) if extension == "rs" => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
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
