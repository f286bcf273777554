//! The README and the docs agree with the project.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with("##")).map(|line| line.trim_start_matches(['#', ' ']));
    let is_kept = |letter: &char| letter.is_alphanumeric() || *letter == '-';
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([PathBuf::from("README.md")]) {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |anchor: regex::Match| anchors(&read(&target)).iter().any(|it| it == anchor.as_str());
            assert!(target.exists() && found.get(2).is_none_or(has), "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn the_readme_shows_the_demo_rule_as_it_is_shipped() {
    assert!(read("README.md").contains(read("rules/demo.yaml").split_once('\n').unwrap().1));
}

#[test]
fn every_reason_has_its_cure() {
    let (source, page) = (read("src/plan/outcome.rs"), read("docs/operations.md"));
    let reasons = source.split_once("pub enum Reason {").unwrap().1.split_once('}').unwrap().0;
    let reasons: Vec<_> = reasons.split([',', ' ', '\n']).filter(|word| !word.is_empty()).collect();
    assert!(reasons.contains(&"Conflict"));
    reasons.iter().for_each(|reason| assert!(page.contains(&format!("\n| `{reason}` |")), "{reason}"));
}
