//! Downloads the official Kubernetes and etcd releases, and checks them against their published checksums.

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};

pub const KUBERNETES_VERSION: &str = "1.34.3";
pub const ETCD_VERSION: &str = "3.6.4";

/// Where the releases for one kind of machine are.
pub struct Releases {
    pub kubernetes: String,
    pub etcd: String,
    pub architecture: &'static str,
}

impl Releases {
    /// Kubernetes publishes its servers for Linux only.
    pub fn for_this_machine() -> Option<Self> {
        let architecture = match (std::env::consts::OS, std::env::consts::ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            ("linux", "s390x") => "s390x",
            _ => return None,
        };
        let site = |mirror, official: &str| std::env::var(mirror).unwrap_or_else(|_| official.into());
        Some(Self {
            kubernetes: site("BYLAW_KUBERNETES_MIRROR", "https://dl.k8s.io/release"),
            etcd: site("BYLAW_ETCD_MIRROR", "https://github.com/etcd-io/etcd/releases/download"),
            architecture,
        })
    }

    /// Puts the programs in `folder`, and uses `scratch` for what is not kept.
    pub fn download(&self, folder: &Path, scratch: &Path) -> Result<()> {
        let agent = ureq::Agent::config_builder()
            .tls_config(trusting(RootCerts::PlatformVerifier))
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(1800)))
            .build()
            .new_agent();
        let Self { kubernetes, etcd, architecture } = self;

        let site = format!("{}/v{KUBERNETES_VERSION}/bin/linux/{architecture}", kubernetes.trim_end_matches('/'));
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            fetch(&agent, &site, name, &format!("{name}.sha256"), folder)?;
            make_runnable(&folder.join(name))?;
        }

        let site = format!("{}/v{ETCD_VERSION}", etcd.trim_end_matches('/'));
        let archive = format!("etcd-v{ETCD_VERSION}-linux-{architecture}.tar.gz");
        fetch(&agent, &site, &archive, "SHA256SUMS", scratch)?;
        unpack(&scratch.join(&archive), "etcd", folder).with_context(|| format!("cannot unpack {archive}"))
    }
}

pub fn trusting(roots: RootCerts) -> TlsConfig {
    TlsConfig::builder().unversioned_rustls_crypto_provider(crate::cluster::tls_provider()).root_certs(roots).build()
}

fn fetch(agent: &ureq::Agent, site: &str, name: &str, checksums: &str, folder: &Path) -> Result<()> {
    let get = |file: &str| {
        let url = format!("{site}/{file}");
        agent.get(&url).call().map(|response| response.into_body()).with_context(|| format!("cannot download {url}"))
    };
    let published = get(checksums)?.read_to_string()?;
    let expected = checksum_of(name, &published).with_context(|| format!("{site}/{checksums} does not list {name}"))?;

    let body = get(name)?;
    let style = ProgressStyle::with_template("{msg:32} {bar:30} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style).with_message(name.to_owned());
    if bar.is_hidden() {
        eprintln!("Downloading {name}");
    }
    let actual = save(bar.wrap_read(body.into_reader()), &folder.join(name))
        .with_context(|| format!("cannot download {site}/{name}"))?;
    bar.finish();
    ensure!(actual.eq_ignore_ascii_case(expected), "{site}/{name} has the checksum {actual}, not {expected}");
    Ok(())
}

/// Reads a lone checksum, or finds one in a list of checksums and names.
fn checksum_of<'a>(name: &str, published: &'a str) -> Option<&'a str> {
    published.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next().filter(|word| word.len() == 64)?;
        words.next().is_none_or(|listed| listed.trim_start_matches(['*', '.', '/']) == name).then_some(checksum)
    })
}

/// Returns the SHA-256 of what it wrote.
fn save(mut source: impl Read, path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::create(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect());
        }
        hash.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
    }
}

fn unpack(archive: &Path, name: &str, folder: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(name) {
            io::copy(&mut entry, &mut File::create(folder.join(name))?)?;
            return Ok(make_runnable(&folder.join(name))?);
        }
    }
    bail!("it holds no {name}")
}

fn make_runnable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
