//! A chart's files in a `.tgz`, and the limits on what a chart may hold.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};

const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: u64 = 10_000;
const MAX_PATH_BYTES: usize = 1024;
/// What an entry takes in an archive besides its contents, at most: two headers, a long name, and padding.
const ENTRY_OVERHEAD: u64 = 3072;

/// By their paths from the chart's folder, with `/` between the names.
pub(super) type Files = BTreeMap<String, Arc<[u8]>>;

/// How much has been read of one chart, with all its subcharts. Folders count as files.
#[derive(Default)]
pub(super) struct Tally {
    bytes: u64,
    files: u64,
}

fn too_large() -> io::Error {
    io::Error::other(format!("the chart's files are past the limit of {} MiB", MAX_BYTES >> 20))
}

fn damaged(_: io::Error) -> io::Error {
    io::Error::other("this is no .tgz, or a damaged one")
}

impl Tally {
    pub fn count(&mut self, path: &str) -> io::Result<()> {
        self.files += 1;
        if self.files > MAX_FILES {
            return Err(io::Error::other(format!("the chart is past the limit of {MAX_FILES} files")));
        } else if path.len() > MAX_PATH_BYTES {
            return Err(io::Error::other(format!("a path is past the limit of {MAX_PATH_BYTES} bytes")));
        }
        Ok(())
    }

    pub fn read(&mut self, file: impl Read) -> io::Result<Arc<[u8]>> {
        let mut contents = Vec::new();
        self.bytes += file.take(MAX_BYTES + 1 - self.bytes.min(MAX_BYTES)).read_to_end(&mut contents)? as u64;
        if self.bytes > MAX_BYTES { Err(too_large()) } else { Ok(contents.into()) }
    }
}

pub(super) fn unpack(packed: impl Read, tally: &mut Tally) -> io::Result<Files> {
    // The reader of archives takes in a long name whole, so the stream has a bound of its own.
    let mut archive = Archive::new(MultiGzDecoder::new(packed).take(MAX_BYTES + MAX_FILES * ENTRY_OVERHEAD));
    let files = read_entries(&mut archive, tally);
    // The checksum is at the end, past what the reader of archives needs.
    let mut rest = archive.into_inner();
    let files = files.and_then(|files| io::copy(&mut rest, &mut io::sink()).map(|_| files).map_err(damaged));
    if rest.limit() == 0 { Err(too_large()) } else { files }
}

fn read_entries(archive: &mut Archive<impl Read>, tally: &mut Tally) -> io::Result<Files> {
    let mut files = Files::new();
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        tally.count(&name)?;
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Regular => {
                let outside = || io::Error::other(format!("{name:?} is outside the chart's folder"));
                files.insert(inner_path(&name).ok_or_else(outside)?, tally.read(entry)?);
            }
            _ => return Err(io::Error::other(format!("{name:?} is a link or a device, and not a file"))),
        }
    }
    Ok(files)
}

/// Without the one folder that holds the whole chart.
fn inner_path(name: &str) -> Option<String> {
    let (top, rest) = name.split_once('/')?;
    let names = Vec::from_iter(rest.split('/').filter(|name| !matches!(*name, "" | ".")));
    let has_drive = [top, names.first()?].iter().any(|name| name.len() == 2 && name.ends_with(':'));
    let is_inside = !matches!(top, "" | "..") && !rest.starts_with('/') && !names.contains(&"..") && !has_drive;
    (is_inside && !rest.contains('\0')).then(|| names.join("/"))
}

/// The same files always give the same bytes.
pub(super) fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    for (path, contents) in files {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("chart/{path}"), &contents[..])?;
    }
    archive.into_inner()?.finish()
}
