//! The shipped rules and example operators pass `bylaw check` and their own tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn rule_files() -> Vec<PathBuf> {
    let entries = |folder| fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    let rules = entries("rules").filter(|path| !path.to_string_lossy().contains(".test."));
    let files: Vec<_> =
        rules.chain(entries("examples").map(|it| it.join("rule.yaml"))).filter(|it| it.is_file()).collect();
    assert!(files.len() >= 8, "{files:?}");
    files
}

fn bylaw(command: &[&str], rules: &Path) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bylaw")).args(command).arg("--rules").arg(rules).output().unwrap()
}

#[test]
fn check_is_silent_on_every_shipped_rule() {
    for rules in rule_files().into_iter().chain([repository("rules")]) {
        let Output { status, stdout, stderr } = bylaw(&["check", "--strict"], &rules);
        assert_eq!((status.code(), String::from_utf8([stdout, stderr].concat()).unwrap()), (Some(0), String::new()));
    }
}

#[test]
fn every_shipped_rule_has_tests_and_passes_them() {
    for rules in rule_files() {
        let Output { status, stdout, stderr } = bylaw(&["test"], &rules);
        assert!(status.success(), "{}", String::from_utf8_lossy(&[stdout, stderr].concat()));
    }
}
