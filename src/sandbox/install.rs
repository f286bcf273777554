//! Fills the cache with the control plane's programs: all of them or none, and once however many processes ask.

use super::programs::{NAMES, Programs, locate};
use super::releases::{KUBERNETES_VERSION, Releases};
use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The latest that conda-forge has.
const CONDA_ETCD_VERSION: &str = "3.4.16";

const INSTEAD: &str = "Put etcd, kube-apiserver, kube-controller-manager and kubectl in a folder and name it in \
    KUBEBUILDER_ASSETS, or start a cluster another way (kind, minikube) and use `bylaw run`";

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
        fill(&cache, &Sources { conda, releases: Releases::for_this_machine() })?;
        Self::find(&folders).with_context(|| format!("the programs in {} cannot be run", cache.display()))
    }
}

struct Sources {
    /// micromamba, mamba or conda.
    conda: Option<PathBuf>,
    releases: Option<Releases>,
}

fn fill(cache: &Path, sources: &Sources) -> Result<()> {
    let beside = |suffix: &str| cache.with_added_extension(suffix);
    let _lock = lock(&beside("lock")).with_context(|| format!("cannot write beside {}", cache.display()))?;
    if Programs::find(&[cache.to_owned()]).is_some() {
        return Ok(());
    }
    // Under the lock, anything here is left over from an install that was interrupted.
    let scratch = beside("partial");
    remove(&scratch)?;
    let programs = scratch.join("programs");
    fs::create_dir_all(&programs)?;
    eprintln!("Installing Kubernetes {KUBERNETES_VERSION} and etcd in {}. This happens once.", cache.display());
    let outcome = obtain(sources, &programs, &scratch).and_then(|()| {
        remove(cache)?;
        Ok(fs::rename(&programs, cache)?)
    });
    remove(&scratch)?;
    outcome.map_err(|error| anyhow::anyhow!("cannot install a control plane: {error:#}. {INSTEAD}"))
}

fn lock(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let file = File::create(path)?;
    if file.try_lock().is_err() {
        eprintln!("Waiting for another process to install the control plane.");
        file.lock()?;
    }
    Ok(file)
}

fn obtain(sources: &Sources, folder: &Path, scratch: &Path) -> Result<()> {
    if let Some(conda) = &sources.conda {
        match from_conda(conda, folder, &scratch.join("conda")) {
            Err(error) if sources.releases.is_some() => eprintln!("{error:#}. Trying the official releases."),
            outcome => return outcome,
        }
    }
    match &sources.releases {
        Some(releases) => releases.download(folder, scratch),
        None => bail!("Kubernetes publishes no servers for {} on {}", env::consts::OS, env::consts::ARCH),
    }
}

fn from_conda(conda: &Path, folder: &Path, prefix: &Path) -> Result<()> {
    let status = Command::new(conda)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(["kubernetes-server", "kubernetes-client"].map(|package| format!("{package}={KUBERNETES_VERSION}")))
        .arg(format!("etcd={CONDA_ETCD_VERSION}"))
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .with_context(|| format!("cannot start {}", conda.display()))?;
    ensure!(status.success(), "{} failed ({status})", conda.display());
    // These are Go programs that need nothing else of the environment, which is over twice their size.
    for name in NAMES {
        fs::copy(prefix.join("bin").join(name), folder.join(name))
            .with_context(|| format!("conda-forge's packages hold no {name}"))?;
    }
    Ok(())
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

#[cfg(test)]
mod tests {
    use super::super::releases::ETCD_VERSION;
    use super::*;
    use sha2::{Digest, Sha256};
    use std::collections::BTreeMap;
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    type Files = BTreeMap<String, Vec<u8>>;

    /// Files laid out as on the release sites. Each program holds its own name.
    fn published() -> Files {
        let sum = |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let mut files = Files::new();
        for name in &NAMES[1..] {
            let path = format!("/kubernetes/v{KUBERNETES_VERSION}/bin/linux/amd64/{name}");
            files.insert(format!("{path}.sha256"), sum(name.as_bytes()).into());
            files.insert(path, name.as_bytes().into());
        }
        let release = format!("etcd-v{ETCD_VERSION}-linux-amd64");
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for name in ["etcdctl", "etcd"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive.append_data(&mut header, format!("{release}/{name}"), name.as_bytes()).unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sums = format!("{}  etcd-darwin.zip\n{}  {release}.tar.gz\n", sum(b"other"), sum(&archive));
        files.insert(format!("/etcd/v{ETCD_VERSION}/SHA256SUMS"), sums.into());
        files.insert(format!("/etcd/v{ETCD_VERSION}/{release}.tar.gz"), archive);
        files
    }

    /// Serves the files on loopback, and counts the requests.
    fn serve(files: Files) -> (Sources, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                counter.fetch_add(1, Ordering::SeqCst);
                let file = files.get(head[0].split(' ').nth(1).unwrap());
                let (status, body) = file.map_or(("404 Not Found", &[][..]), |body| ("200 OK", body));
                write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
                    .unwrap();
                stream.write_all(body).unwrap();
            }
        });
        let releases =
            Releases { kubernetes: format!("{site}/kubernetes"), etcd: format!("{site}/etcd/"), architecture: "amd64" };
        (Sources { conda: None, releases: Some(releases) }, requests)
    }

    fn empty_cache() -> (tempfile::TempDir, PathBuf) {
        let home = tempfile::tempdir().unwrap();
        let cache = home.path().join("bylaw/kubernetes-1.2.3");
        (home, cache)
    }

    fn assert_installed(cache: &Path) {
        assert!(Programs::find(&[cache.to_owned()]).is_some());
        for name in NAMES {
            assert_eq!(fs::read_to_string(cache.join(name)).unwrap(), name);
        }
        assert!(!cache.with_added_extension("partial").exists());
    }

    #[test]
    fn installs_that_start_together_download_the_releases_once() {
        let ((_home, cache), (sources, requests)) = (empty_cache(), serve(published()));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    fill(&cache, &sources).unwrap();
                    assert_installed(&cache);
                });
            }
        });
        assert_eq!(requests.load(Ordering::SeqCst), published().len());
    }

    #[test]
    fn a_download_with_the_wrong_checksum_installs_nothing() {
        for damaged in ["/kubectl", ".tar.gz"] {
            let mut files = published();
            files.iter_mut().find(|(path, _)| path.ends_with(damaged)).unwrap().1.push(0);
            let (_home, cache) = empty_cache();
            let error = fill(&cache, &serve(files).0).unwrap_err().to_string();
            assert!(error.contains(&format!("{damaged} has the checksum")), "{error}");
            assert!(!cache.exists() && !cache.with_added_extension("partial").exists());
        }
    }

    #[test]
    fn a_missing_download_is_named() {
        let (_home, cache) = empty_cache();
        let error = fill(&cache, &serve(Files::new()).0).unwrap_err().to_string();
        assert!(error.contains("kube-apiserver.sha256") && error.contains("404"), "{error}");
    }

    #[test]
    fn an_interrupted_install_and_a_damaged_cache_are_replaced() {
        let (_home, cache) = empty_cache();
        for folder in [cache.clone(), cache.with_added_extension("partial").join("programs")] {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("etcd"), "half").unwrap();
        }
        fill(&cache, &serve(published()).0).unwrap();
        assert_installed(&cache);
    }

    #[test]
    fn the_releases_are_used_when_conda_fails() {
        let (_home, cache) = empty_cache();
        fill(&cache, &Sources { conda: Some("false".into()), ..serve(published()).0 }).unwrap();
        assert_installed(&cache);
    }

    #[test]
    fn a_platform_without_releases_is_told_what_to_do_instead() {
        let (_home, cache) = empty_cache();
        let error = fill(&cache, &Sources { conda: None, releases: None }).unwrap_err().to_string();
        assert!(error.contains("publishes no servers") && error.contains("KUBEBUILDER_ASSETS"), "{error}");
    }
}
