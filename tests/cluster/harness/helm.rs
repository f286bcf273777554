//! A real Helm 3, to compare with and to take releases over from.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

const VERSION: &str = "3.18.5";

/// The `helm` on the `PATH` if that is version 3, and else one from conda-forge, which is installed once.
pub fn helm_program() -> PathBuf {
    let is_three = |path: &PathBuf| {
        Command::new(path).args(["version", "--short"]).output().is_ok_and(|it| it.stdout.starts_with(b"v3."))
    };
    let caches = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = caches.unwrap_or_else(|| env::home_dir().expect("there is a home").join(".cache")).join("bylaw");
    let prefix = cache.join(format!("helm-{VERSION}"));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(prefix.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    let installed = prefix.join("bin/helm");
    if let Some(found) = ["helm".into(), installed.clone()].into_iter().find(is_three) {
        return found;
    }
    drop(fs::remove_dir_all(&prefix));
    let attempts = ["micromamba", "mamba", "conda"].into_iter().find_map(|conda| {
        let create = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        Command::new(conda).args(create).arg(&prefix).arg(format!("kubernetes-helm={VERSION}")).output().ok()
    });
    let why = attempts
        .map_or("there is no micromamba, mamba or conda".into(), |it| String::from_utf8_lossy(&it.stderr).into_owned());
    assert!(is_three(&installed), "this test needs Helm 3 on the PATH, and cannot install it: {why}");
    installed
}
