//! Reading folders and archives, and refusing those that reach outside themselves.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value as Json;
use tar::{Builder, EntryType, Header};

use super::support::{Memory, folder, package, render_with};
use crate::chart::archive::{Tally, unpack};
use crate::chart::{Chart, Package};

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in [("Chart.yaml", "{name: c, version: 1}")].iter().chain(files) {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

fn paths(root: &Path) -> Result<String, String> {
    let package = Package::read(root).map_err(|error| error.message)?;
    Ok(Vec::from_iter(package.files.keys().cloned()).join(" "))
}

/// Entries of zeros, with names that no careful writer would take.
fn archive(entries: impl IntoIterator<Item = (String, EntryType, u64)>) -> Vec<u8> {
    let mut builder = Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (name, kind, size) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        builder.append(&header, io::repeat(0).take(size)).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_folder_and_its_archive_have_one_digest() {
    let (original, scratch) = (Package::read(&folder("language")).unwrap(), tempfile::tempdir().unwrap());
    fs::write(scratch.path().join("a.tgz"), original.pack()).unwrap();
    let again = Package::read(&scratch.path().join("a.tgz")).unwrap();
    assert_eq!((again.digest(), again.pack()), (original.digest(), original.pack()));
    assert_ne!(package(&[("a", "bc")]).digest(), package(&[("ab", "c")]).digest());
}

#[test]
fn a_subchart_may_be_an_archive() {
    let inner = package(&[("Chart.yaml", "{name: d, version: 1}"), ("templates/a.yaml", "\u{FEFF}kind: {{ `A` }}")]);
    let mut files = (*package(&[("charts/_skipped", "")]).files).clone();
    files.insert("charts/d-1.tgz".into(), inner.pack().into());
    let rendering = render_with(&Chart::load(&Package::new(files)).unwrap(), &Json::Null, &mut Memory::default());
    assert_eq!(rendering.unwrap().objects[0].file, "c/charts/d/templates/a.yaml");
}

#[test]
fn helmignore_leaves_files_out() {
    let scratch = tempfile::tempdir().unwrap();
    let names = ["a.bak", "d/a.bak", "top", "d/top", "docs/a", "e/docs", "d/x1", "d/e/x1", "templates/.swp"];
    write(scratch.path(), &names.map(|name| (name, "")));
    write(scratch.path(), &[(".helmignore", "# no rule\n*.bak\n /top \ndocs/\nd/x[0-9]\n")]);
    assert_eq!(paths(scratch.path()).unwrap(), ".helmignore Chart.yaml d/e/x1 d/top e/docs");
    write(scratch.path(), &[(".helmignore", "**/a")]);
    assert_eq!(paths(scratch.path()).unwrap_err(), "this is no pattern that Helm takes");
}

#[test]
fn a_link_is_followed_only_inside_the_folder() {
    let cases = [
        ("..data/a", Ok("Chart.yaml link")),
        ("..data", Ok("Chart.yaml link/a")),
        ("../outside", Err("this links to outside the chart's folder: put a copy in its place")),
        ("..", Err("this links to outside the chart's folder: put a copy in its place")),
        (".", Err("this links to a folder that holds it")),
    ];
    for (target, expected) in cases {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("chart");
        write(&root, &[("..data/a", ""), ("../outside", "")]);
        symlink(target, root.join("link")).unwrap();
        assert_eq!(paths(&root), expected.map(String::from).map_err(String::from), "{target}");
    }
}

#[test]
fn an_archive_that_reaches_outside_itself_is_refused() {
    let refusal = |name: &str, kind| unpack(&archive([(name.into(), kind, 0)])[..], &mut Tally::default()).unwrap_err();
    for name in ["../a", "/etc/a", "c/../../a", "c//a", "c\\..\\a", "C:/a", "Chart.yaml", "c/."] {
        assert!(refusal(name, EntryType::Regular).to_string().ends_with("is outside the chart's folder"), "{name}");
    }
    for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
        assert_eq!(refusal("c/a", kind).to_string(), "\"c/a\" is a link or a device, and not a file");
    }
}

#[test]
fn an_archive_whose_checksum_is_wrong_is_refused() {
    let mut packed = archive([("c/a".into(), EntryType::Regular, 1)]);
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    assert!(unpack(&packed[..], &mut Tally::default()).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_chart_past_the_limits_is_refused() {
    let mut tally = Tally::default();
    tally.read(&vec![0; 32 << 20][..]).unwrap();
    let error = unpack(&archive([("c/a".into(), EntryType::Regular, 1)])[..], &mut tally).unwrap_err();
    assert_eq!(error.to_string(), "the chart's files are past the limit of 32 MiB");

    let mut tally = Tally::default();
    (0..9999).for_each(|_| tally.count("a").unwrap());
    let two = archive((0..2).map(|index| (format!("c/{index}"), EntryType::Regular, 0)));
    assert_eq!(unpack(&two[..], &mut tally).unwrap_err().to_string(), "the chart is past the limit of 10000 files");

    let nested = Vec::from_iter((1..12).map(|depth| "charts/d/".repeat(depth) + "Chart.yaml"));
    let files = Vec::from_iter(nested.iter().map(|path| (path.as_str(), "{name: d, version: 1}")));
    assert_eq!(Chart::load(&package(&files)).unwrap_err().message, "subcharts are nested past the limit of 10 levels");
}
