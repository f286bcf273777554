//! A chart's files in a folder. A link is followed only to somewhere else in that folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::archive::{Files, Tally};
use super::error::Error;
use super::ignore::Ignore;

pub(super) fn read(folder: &Path) -> Result<Files, Error> {
    let root = folder.canonicalize().map_err(|error| Error::at(folder.display(), error))?;
    let (mut reader, list) = (Reader { root, tally: Tally::default() }, folder.join(".helmignore"));
    let rules = if list.exists() { reader.file(&list) } else { Ok(Default::default()) };
    let rules = rules.map_err(|error| Error::at(list.display(), error))?;
    let refused = |line| Error::at(format!("{}:{line}", list.display()), "this is no pattern that Helm takes");
    let ignore = Ignore::parse(&String::from_utf8_lossy(&rules)).map_err(refused)?;

    let (mut files, mut pending) = (Files::new(), vec![String::new()]);
    while let Some(prefix) = pending.pop() {
        let parent = folder.join(&prefix);
        let names =
            fs::read_dir(&parent).and_then(|all| all.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>());
        for name in names.map_err(|error| Error::at(parent.display(), error))? {
            let place = parent.join(&name);
            let failed = |error: io::Error| Error::at(place.display(), error);
            let (path, is_folder) = (format!("{prefix}{}", name.display()), place.is_dir());
            // A mounted ConfigMap keeps its versions in `..data` and the like, and links to them.
            if name.as_encoded_bytes().starts_with(b"..") || ignore.leaves_out(&path, is_folder) {
                continue;
            } else if name.to_str().is_none_or(|name| name.contains('\\')) {
                return Err(Error::at(place.display(), "a chart cannot hold a file of this name"));
            }
            reader.tally.count(&path).map_err(failed)?;
            if is_folder {
                reader.check_folder(&place, &parent).map_err(failed)?;
                pending.push(path + "/");
            } else {
                files.insert(path, reader.file(&place).map_err(failed)?);
            }
        }
    }
    Ok(files)
}

struct Reader {
    root: PathBuf,
    tally: Tally,
}

impl Reader {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let real = Some(path.canonicalize()?).filter(|real| real.starts_with(&self.root));
        real.ok_or_else(|| io::Error::other("this links to outside the chart's folder: put a copy in its place"))
    }

    fn check_folder(&self, folder: &Path, parent: &Path) -> io::Result<()> {
        let is_loop = self.resolve(parent)?.starts_with(self.resolve(folder)?);
        if is_loop { Err(io::Error::other("this links to a folder that holds it")) } else { Ok(()) }
    }

    fn file(&mut self, path: &Path) -> io::Result<std::sync::Arc<[u8]>> {
        let real = self.resolve(path)?;
        if real.is_file() { self.tally.read(File::open(real)?) } else { Err(io::Error::other("this is not a file")) }
    }
}
