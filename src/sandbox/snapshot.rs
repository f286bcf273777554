//! A copy of etcd's data folder, from which a sandbox can be restored.

use std::path::Path;
use std::{fs, io};
use tempfile::TempDir;

/// What [`super::Sandbox::snapshot_etcd`] copied. Dropping it removes the copy.
pub struct EtcdSnapshot(TempDir);

impl EtcdSnapshot {
    /// Copies `data`, which nothing may be writing, to a new folder in `within`.
    pub(super) fn of(data: &Path, within: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("snapshot-").tempdir_in(within)?;
        copy_folder(data, folder.path())?;
        Ok(Self(folder))
    }

    /// Puts the copy in the place of `data`.
    pub(super) fn replace(&self, data: &Path) -> io::Result<()> {
        fs::remove_dir_all(data)?;
        copy_folder(self.0.path(), data)
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::set_permissions(to, fs::metadata(from)?.permissions())?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy_folder(&source, &target)?;
        } else if source.extension().is_none_or(|extension| extension != "tmp") {
            // The other kind is 64 MB of room that etcd sets aside for its next log.
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
