//! A chart's files in memory.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::archive::{self, Files, Tally};
use super::error::Error;
use super::folder;

#[derive(Clone)]
pub(crate) struct Package {
    pub(super) files: Arc<Files>,
    digest: u64,
}

impl Package {
    /// A folder or a `.tgz`.
    pub fn read(path: &Path) -> Result<Package, Error> {
        let failed = |error| Error::at(path.display(), error);
        let files = match path.metadata().map_err(failed)? {
            // Checked first, so that a wrong folder is not read whole.
            found if found.is_dir() && path.join("Chart.yaml").exists() => folder::read(path)?,
            found if found.is_file() => File::open(path)
                .and_then(|it| archive::unpack(BufReader::new(it), &mut Tally::default()))
                .map_err(failed)?,
            _ => Files::new(),
        };
        if !files.contains_key("Chart.yaml") {
            return Err(Error::at(path.display(), "this is no chart: it has no Chart.yaml"));
        }
        Ok(Package::new(files))
    }

    pub(super) fn new(files: Files) -> Package {
        let mut hash = Sha256::new();
        for part in files.iter().flat_map(|(path, contents)| [path.as_bytes(), contents]) {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        let digest = hash.finalize()[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        Package { files: Arc::new(files), digest }
    }

    /// Of paths and contents, so it is the same for a folder and for its [`Package::pack`].
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// A reproducible `.tgz` that Helm can read too.
    pub fn pack(&self) -> Vec<u8> {
        archive::pack(&self.files).expect("paths were checked when they were read, and memory takes any write")
    }
}

impl fmt::Debug for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Package({:016x})", self.digest)
    }
}
