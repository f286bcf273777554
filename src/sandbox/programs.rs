//! Finds the control plane's programs on this machine.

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
    pub(super) fn find(folders: &[PathBuf]) -> Option<Self> {
        let [etcd, api_server, controller_manager, kubectl] = NAMES.map(|name| locate(name, folders));
        Some(Self { etcd: etcd?, api_server: api_server?, controller_manager: controller_manager?, kubectl: kubectl? })
    }
}

/// The absolute path of the first program of this name in `folders`.
pub(super) fn locate(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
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
