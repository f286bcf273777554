//! How long `bylaw check` takes for 100 rules: the whole process, from its start to its exit.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// Each shipped rule and example operator, with the API group that it watches.
const RULES: [(&str, &str); 8] = [
    ("rules/demo.yaml", "demoapp.my.domain"),
    ("rules/mackerel.yaml", "kirishikistudios.com"),
    ("rules/memcached.yaml", "cache.example.com"),
    ("rules/nginx.yaml", "install.sios.nginx.testing"),
    ("rules/ochacafe.yaml", "ochacafe.oracle.com"),
    ("examples/postgres/rule.yaml", "db.example.com"),
    ("examples/tenant/rule.yaml", "platform.example.com"),
    ("examples/webapp/rule.yaml", "apps.example.com"),
];

fn main() {
    divan::main();
}

/// Copies of those rules in turn, each with a name and a group of its own.
fn folder(count: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (number, (path, group)) in RULES.iter().cycle().take(count).enumerate() {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        let text = format!("name: rule-{number}\n{}", text.replace(group, &format!("n{number}.{group}")));
        fs::write(folder.path().join(format!("{number}.yaml")), text).unwrap();
    }
    folder
}

#[divan::bench(args = [1, 100], sample_count = 20, sample_size = 1)]
fn check(bencher: divan::Bencher, rules: usize) {
    let folder = folder(rules);
    bencher.bench(|| {
        let mut check = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        assert!(check.args(["check", "--strict", "--rules"]).arg(folder.path()).status().unwrap().success());
    });
}
