//! Finds the control plane's programs on this machine.

use super::install::{self, Sources};
use super::releases::{KUBERNETES_VERSION, Releases};
use anyhow::{Context, Result};
use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const NAMES: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

#[derive(Clone, Debug)]
pub struct Programs {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub kubectl: PathBuf,
}

impl Programs {
    /// Looks for each in `KUBEBUILDER_ASSETS`, the cache and `PATH`, and fills the cache if one is missing.
    pub fn find_or_install() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let path: Vec<_> = variable("PATH").iter().flat_map(env::split_paths).collect();
        let cache = (variable("XDG_CACHE_HOME").map(PathBuf::from))
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .map(|caches| caches.join("bylaw").join(format!("kubernetes-{KUBERNETES_VERSION}")));
        let assets = variable("KUBEBUILDER_ASSETS").map(PathBuf::from);
        let folders: Vec<_> = assets.iter().chain(&cache).chain(&path).cloned().collect();
        if let Some(programs) = Self::find(&folders) {
            return Ok(programs);
        }
        let cache = cache.context("there is no folder to install a control plane in: set XDG_CACHE_HOME")?;
        let conda = ["micromamba", "mamba", "conda"].iter().find_map(|name| locate(name, &path));
        install::fill(&cache, &Sources { conda, releases: Releases::for_this_machine() })?;
        Self::find(&folders).with_context(|| format!("the programs in {} cannot be run", cache.display()))
    }

    pub(super) fn find(folders: &[PathBuf]) -> Option<Self> {
        let [etcd, api_server, controller_manager, kubectl] = NAMES.map(|name| locate(name, folders));
        Some(Self { etcd: etcd?, api_server: api_server?, controller_manager: controller_manager?, kubectl: kubectl? })
    }
}

fn locate(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| is_program(path))?;
    // The programs are started in another folder.
    std::path::absolute(found).ok()
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn each_program_comes_from_the_first_folder_where_it_can_be_run() {
        let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let put = |folder: &Path, name: &str, mode| {
            fs::write(folder.join(name), "").unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(mode)).unwrap();
        };
        let folders = [first.path().to_owned(), second.path().to_owned()];
        put(first.path(), "etcd", 0o755);
        put(first.path(), "kubectl", 0o644);
        assert!(Programs::find(&folders).is_none());

        NAMES.iter().for_each(|name| put(second.path(), name, 0o755));
        let programs = Programs::find(&folders).unwrap();
        assert_eq!(programs.etcd, first.path().join("etcd"));
        assert_eq!(programs.kubectl, second.path().join("kubectl"));
    }
}
