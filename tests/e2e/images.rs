//! Container images assembled from this machine's files, since the cluster can reach no registry.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::shell::stdout_of;

pub const BYLAW: &str = "localhost/bylaw:e2e";
pub const MEMCACHED: &str = "localhost/memcached:e2e";
pub const NGINX: &str = "localhost/nginx:e2e";
/// Busybox, asleep. It is also each pod's sandbox.
pub const STAND_IN: &str = "localhost/stand-in:e2e";
/// The same PostgreSQL under two tags, so that a parent can change its version.
pub const POSTGRES: [&str; 2] = ["localhost/postgres:1.0", "localhost/postgres:1.1"];
pub const NGINX_GREETING: &str = "served by a real nginx";

enum Entry {
    Copy(PathBuf),
    Text(String),
    Link(&'static str),
    /// A folder that any user may write to.
    Scratch,
}

/// An image of one layer.
pub struct Image {
    tags: Vec<&'static str>,
    config: Value,
    entries: BTreeMap<PathBuf, Entry>,
}

pub fn all() -> [Image; 5] {
    [stand_in(), bylaw(), nginx(), memcached(), postgres()]
}

fn stand_in() -> Image {
    Image::new(&[STAND_IN], json!({"Env": ["PATH=/bin"], "Cmd": ["sleep", "1000000"], "StopSignal": "SIGKILL"}))
        .busybox()
}

/// Like the Dockerfile's: the program and the root certificates, with no shell.
fn bylaw() -> Image {
    Image::new(&[BYLAW], json!({"Entrypoint": ["/bylaw"], "User": "65532:65532"}))
        .program(Path::new(env!("CARGO_BIN_EXE_bylaw")), Path::new("/bylaw"))
        .tree(Path::new("/etc/ssl/certs/ca-certificates.crt"))
}

fn nginx() -> Image {
    let settings = format!(
        "daemon off; master_process off; user root; pid /tmp/pid; events {{}}
         http {{ access_log off; server {{ listen 80; return 200 '{NGINX_GREETING}'; }} }}"
    );
    Image::new(&[NGINX], json!({"Cmd": ["/nginx", "-e", "stderr", "-c", "/nginx.conf"]}))
        .program(Path::new("/usr/sbin/nginx"), Path::new("/nginx"))
        .with("/nginx.conf", Entry::Text(settings))
        .with("/var/lib/nginx", Entry::Scratch)
}

fn memcached() -> Image {
    Image::new(&[MEMCACHED], json!({"Env": ["PATH=/bin"]}))
        .program(Path::new("/usr/bin/memcached"), Path::new("/bin/memcached"))
}

fn postgres() -> Image {
    let home = children_of(Path::new("/usr/lib/postgresql")).pop().expect("Debian's PostgreSQL is installed");
    let config = json!({"Env": [format!("PATH={}/bin:/bin", home.display())], "StopSignal": "SIGINT"});
    let mut image = Image::new(&POSTGRES, config).busybox();
    for program in ["initdb", "pg_dump", "pg_isready", "pg_restore", "postgres", "psql"] {
        let path = home.join("bin").join(program);
        image = image.program(&path, &path);
    }
    for module in ["dict_snowball.so", "plpgsql.so"] {
        let path = home.join("lib").join(module);
        image = image.program(&path, &path);
    }
    ["/usr/share/postgresql", "/usr/share/zoneinfo/UTC", "/usr/share/zoneinfo/GMT", "/usr/lib/locale/C.utf8"]
        .into_iter()
        .fold(image, |image, path| image.tree(Path::new(path)))
}

impl Image {
    fn new(tags: &[&'static str], config: Value) -> Self {
        Self { tags: tags.to_vec(), config, entries: BTreeMap::new() }
            .with("/etc/passwd", Entry::Text("root:x:0:0::/:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n".into()))
            .with("/etc/group", Entry::Text("root:x:0:\npostgres:x:999:\n".into()))
            .with("/tmp", Entry::Scratch)
    }

    fn with(mut self, path: impl Into<PathBuf>, entry: Entry) -> Self {
        self.entries.insert(path.into(), entry);
        self
    }

    fn busybox(self) -> Self {
        stdout_of(Command::new("/bin/busybox").arg("--list"))
            .lines()
            .fold(self, |image, applet| image.with(format!("/bin/{applet}"), Entry::Link("busybox")))
            .with("/bin/busybox", Entry::Copy("/bin/busybox".into()))
    }

    /// Adds a program and the libraries that it loads.
    fn program(self, source: &Path, path: &Path) -> Self {
        stdout_of(Command::new("ldd").arg(source))
            .split_whitespace()
            .filter(|word| word.starts_with('/'))
            .fold(self, |image, library| image.tree(Path::new(library)))
            .with(path, Entry::Copy(source.into()))
    }

    fn tree(self, path: &Path) -> Self {
        if path.is_dir() {
            children_of(path).iter().fold(self, |image, child| image.tree(child))
        } else {
            self.with(path, Entry::Copy(path.into()))
        }
    }

    /// The image as `docker save` writes one.
    pub fn archive(self) -> Vec<u8> {
        let layer = tar_of(self.entries.iter().map(|(path, entry)| (path.strip_prefix("/").unwrap(), entry)));
        let digest: String = Sha256::digest(&layer).iter().map(|byte| format!("{byte:02x}")).collect();
        let config = json!({
            "os": "linux",
            "architecture": stdout_of(Command::new("dpkg").arg("--print-architecture")).trim(),
            "config": self.config,
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{digest}")]},
        });
        let index = json!([{"Config": "config", "RepoTags": self.tags, "Layers": ["layer"]}]);
        let mut archive = tar::Builder::new(Vec::new());
        add_file(&mut archive, Path::new("layer"), &layer);
        add_file(&mut archive, Path::new("config"), config.to_string().as_bytes());
        add_file(&mut archive, Path::new("manifest.json"), index.to_string().as_bytes());
        archive.into_inner().unwrap()
    }
}

fn tar_of<'a>(entries: impl Iterator<Item = (&'a Path, &'a Entry)>) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, entry) in entries {
        match entry {
            Entry::Copy(source) => {
                let bytes = fs::read(source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
                add_file(&mut tar, path, &bytes);
            }
            Entry::Text(text) => add_file(&mut tar, path, text.as_bytes()),
            Entry::Link(target) => {
                tar.append_link(&mut header(tar::EntryType::Symlink, 0o777, 0), path, target).unwrap()
            }
            Entry::Scratch => {
                tar.append_data(&mut header(tar::EntryType::Directory, 0o1777, 0), path, &[][..]).unwrap()
            }
        }
    }
    tar.into_inner().unwrap()
}

fn add_file(tar: &mut tar::Builder<Vec<u8>>, path: &Path, bytes: &[u8]) {
    tar.append_data(&mut header(tar::EntryType::Regular, 0o755, bytes.len()), path, bytes).unwrap();
}

fn header(kind: tar::EntryType, mode: u32, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header
}

fn children_of(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
