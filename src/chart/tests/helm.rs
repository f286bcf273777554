//! Finds a real Helm 3, or installs one in the cache.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const VERSION: &str = "3.18.5";

static PROGRAM: LazyLock<Result<PathBuf, String>> = LazyLock::new(find_or_install);

/// It sees no cluster unless it is given one, and its local time is UTC.
pub fn command() -> Command {
    let program = PROGRAM.as_ref().unwrap_or_else(|why| panic!("{why}. Put Helm {VERSION} on PATH as `helm`."));
    let mut command = Command::new(program);
    command.env("KUBECONFIG", "/dev/null").env("TZ", "UTC");
    command
}

/// Older releases lack functions, and merge nulls in another way.
fn is_fit(program: &Path) -> bool {
    let output = Command::new(program).args(["version", "--template", "{{.Version}}"]).output();
    output.is_ok_and(|output| output.stdout.starts_with(b"v3.18."))
}

fn find_or_install() -> Result<PathBuf, String> {
    if is_fit(Path::new("helm")) {
        return Ok("helm".into());
    }
    let caches = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches =
        caches.or_else(|| Some(env::home_dir()?.join(".cache"))).ok_or("there is no cache: set XDG_CACHE_HOME")?;
    let program = caches.join("bylaw").join(format!("helm-{VERSION}"));
    let failed = |error| format!("cannot install {}: {error}", program.display());
    fs::create_dir_all(caches.join("bylaw")).map_err(failed)?;
    let lock = File::create(program.with_added_extension("lock")).map_err(failed)?;
    lock.lock().map_err(failed)?;
    if !is_fit(&program) {
        let scratch = tempfile::tempdir_in(caches.join("bylaw")).map_err(failed)?;
        from_conda(&scratch.path().join("conda"))?;
        fs::copy(scratch.path().join("conda/bin/helm"), scratch.path().join("helm")).map_err(failed)?;
        fs::rename(scratch.path().join("helm"), &program).map_err(failed)?;
    }
    Ok(program)
}

fn from_conda(prefix: &Path) -> Result<(), String> {
    let create = |conda: &&str| {
        let mut command = Command::new(conda);
        command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]).arg(prefix);
        command.arg(format!("kubernetes-helm={VERSION}")).output().ok()
    };
    match ["micromamba", "mamba", "conda"].iter().find_map(create) {
        Some(output) if output.status.success() => Ok(()),
        Some(output) => Err(format!("conda could not install Helm: {}", String::from_utf8_lossy(&output.stderr))),
        None => Err("there is no Helm 3.18, and no micromamba, mamba or conda to install it with".into()),
    }
}
