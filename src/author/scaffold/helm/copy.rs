//! A chart that a new rule runs, and its place beside that rule.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::GzDecoder;

use crate::chart::{Chart, Package};
use crate::object::dns_name;

pub(crate) struct ChartCopy {
    pub(super) chart: Chart,
    /// Where it is now, as a whole path.
    pub(super) source: PathBuf,
    /// Its path from the rule's folder.
    pub(super) written: String,
    /// None if it is there already.
    pub destination: Option<PathBuf>,
}

impl ChartCopy {
    /// The chart that a path names, if it names a folder, a Chart.yaml or an archive.
    pub fn named_by(path: &Path) -> Option<&Path> {
        if path.ends_with("Chart.yaml") {
            return path.parent().map(|folder| if folder == "" { Path::new(".") } else { folder });
        }
        // A pipe can be read only once.
        let mut start = [0; 2];
        let is_read = path.is_file() && fs::File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
        let is_archive = (is_read && start == [0x1f, 0x8b]) || path.extension().is_some_and(|it| it == "tgz");
        (path.is_dir() || is_archive).then_some(path)
    }

    /// Fails if its place in `rules` is taken, or is meant for one of `others`.
    pub fn plan(path: &Path, rules: &Path, others: &[ChartCopy]) -> Result<ChartCopy> {
        let source = path.canonicalize().with_context(|| format!("cannot read the chart {}", path.display()))?;
        let chart = Package::read(&source).and_then(|package| Chart::load(&package));
        let chart = chart.map_err(|error| anyhow!("the chart {} cannot be loaded: {error}", path.display()))?;
        let home = rules.ancestors().find_map(|it| Path::new(".").join(it).canonicalize().ok());
        ensure!(
            home.is_none_or(|home| !home.starts_with(&source)),
            "{} would be inside the chart; work from another folder, or name one with --rules",
            rules.display()
        );
        let inside = rules.canonicalize().ok().and_then(|rules| source.strip_prefix(rules).ok()?.to_str());
        if let Some(written) = inside.map(String::from) {
            return Ok(ChartCopy { chart, source, written, destination: None });
        }
        let is_same = |other: &Package| other.digest() == chart.package().digest();
        let (stem, ending) = (dns_name(chart.name(), 100), if source.is_dir() { "" } else { ".tgz" });
        let numbered = (2..).map(|number| format!("charts/{stem}-{number}{ending}"));
        let is_free = |path: &String| others.iter().all(|it| it.written != *path || is_same(it.chart.package()));
        let written = [format!("charts/{stem}{ending}")].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let destination = rules.join(&written);
        let destination = match destination.symlink_metadata() {
            Err(_) => others.iter().all(|it| it.written != written).then_some(destination),
            Ok(_) if Package::read(&destination).is_ok_and(|there| is_same(&there)) => None,
            Ok(_) => {
                bail!("{} exists and is not this chart, so nothing was written; move it away", destination.display())
            }
        };
        Ok(ChartCopy { chart, source, written, destination })
    }

    /// Puts it in place in one step, since an engine may be watching.
    pub fn write(&self) -> Result<()> {
        let Some(destination) = &self.destination else { return Ok(()) };
        let write = || {
            let folder = destination.parent().unwrap_or(destination);
            fs::create_dir_all(folder)?;
            let scratch = tempfile::tempdir_in(folder)?;
            let draft = scratch.path().join("chart");
            if self.source.is_dir() {
                self.unpack(&draft)?;
            } else {
                fs::write(&draft, fs::read(&self.source)?)?;
            }
            fs::rename(draft, destination)
        };
        write().with_context(|| format!("cannot write {}", destination.display()))
    }

    /// The files that were loaded: none that .helmignore names, and no links.
    fn unpack(&self, folder: &Path) -> std::io::Result<()> {
        let packed = self.chart.package().pack();
        for entry in tar::Archive::new(GzDecoder::new(&packed[..])).entries()? {
            let mut entry = entry?;
            let path = folder.join(PathBuf::from_iter(entry.path()?.iter().skip(1)));
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::io::copy(&mut entry, &mut fs::File::create_new(path)?)?;
        }
        Ok(())
    }
}
