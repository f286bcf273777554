//! `bylaw dev`: runs rules on a throwaway local control plane.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::output;
use super::rules::RulesArg;
use crate::cluster::{Client, Connection};
use crate::rule::{self, RuleSet};
use crate::sandbox::{Options, Process, Sandbox};

const POLL: Duration = Duration::from_millis(200);
/// After this, a CRD that is still missing is left for kubectl to report.
const CRD_LIMIT: Duration = Duration::from_secs(60);

/// Run rules on a throwaway local control plane
#[derive(clap::Args)]
#[command(after_help = "Example:
  bylaw dev --rules rules --apply examples")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Objects to apply at the start: a file, or a folder without its subfolders; repeat it for more
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        // What cannot work is refused before the wait for a control plane. The engine reports the rest.
        let mut rules = rule::load(&self.rules.path);
        if rules.rules.is_empty() {
            rules = self.rules.load()?;
        }
        for path in &self.apply {
            path.metadata().with_context(|| format!("cannot apply {}", path.display()))?;
        }

        output::note("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
        let sandbox = Sandbox::start(Options::default())?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            tokio::select! {
                biased;
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
                outcome = self.serve(&sandbox, &rules) => outcome,
            }
        })?;
        drop(sandbox);
        output::note("\nThe control plane has stopped, and its data is gone.");
        Ok(ExitCode::SUCCESS)
    }

    /// Ends only if something fails.
    async fn serve(&self, sandbox: &Sandbox, rules: &RuleSet) -> Result<()> {
        output::note(&format!(
            "A stand-in node reports pods as running and Jobs as finished. No container runs.\n\n\
             To look around from another terminal:\n\n  export KUBECONFIG={}\n  {} get all\n\n\
             Changes to {} take effect as you save them. Ctrl-C stops everything.\n",
            quoted(&sandbox.kubeconfig()),
            quoted(&sandbox.programs().kubectl),
            self.rules.path.display(),
        ));
        let mut run = bylaw(sandbox, "run --metrics-bind-address=0 --health-probe-bind-address=0")?;
        let mut engine = sandbox.spawn(run.arg("--rules").arg(&self.rules.path))?;
        let show = async {
            timeout(CRD_LIMIT, wait_for_crds(sandbox, rules)).await.unwrap_or(Ok(()))?;
            for path in &self.apply {
                // The cluster stays up, so that the mistake can be mended and applied by hand.
                apply(sandbox, path).await.unwrap_or_else(|error| output::failure(&error));
            }
            let _view = sandbox.spawn(&mut bylaw(sandbox, "status --all-namespaces --watch")?)?;
            std::future::pending().await
        };
        tokio::select! {
            outcome = show => outcome,
            outcome = supervise(sandbox, &mut engine) => outcome,
        }
    }
}

/// This program again, in a process whose environment leads to the sandbox and not to the user's cluster.
fn bylaw(sandbox: &Sandbox, arguments: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments.split(' ')).stdin(Stdio::null()).env("KUBECONFIG", sandbox.kubeconfig());
    for name in ["WATCH_NAMESPACE", "KUBERNETES_SERVICE_HOST", "POD_NAME", "HTTPS_PROXY", "https_proxy"] {
        command.env_remove(name);
    }
    Ok(command)
}

async fn supervise(sandbox: &Sandbox, engine: &mut Process) -> Result<()> {
    loop {
        sandbox.check()?;
        if let Some(status) = engine.0.try_wait()? {
            bail!("the engine stopped ({status})");
        }
        sleep(POLL).await;
    }
}

async fn wait_for_crds(sandbox: &Sandbox, rules: &RuleSet) -> Result<()> {
    let connection = Connection { kubeconfig: Some(sandbox.kubeconfig()), context: None, request_timeout: CRD_LIMIT };
    let client = Client::connect(&connection).await?;
    for rule in rules.rules.iter().filter(|rule| rule.crd.is_some()) {
        while client.resource(&rule.watch.kind).await.is_err() {
            client.forget(&rule.watch.kind);
            sleep(POLL).await;
        }
    }
    Ok(())
}

async fn apply(sandbox: &Sandbox, path: &Path) -> Result<()> {
    let mut kubectl = tokio::process::Command::from(sandbox.kubectl());
    // On the server, since a plain apply's first create of each new kind stalls for two seconds.
    kubectl.args(["apply", "--server-side", "--filename"]).arg(path).kill_on_drop(true);
    let mut retries = 0..3;
    loop {
        let result = kubectl.output().await.context("cannot start kubectl")?;
        let complaint = String::from_utf8_lossy(&result.stderr);
        // Discovery lags behind a new CRD, which may also be among the objects.
        if complaint.contains("no matches for kind") && retries.next().is_some() {
            sleep(5 * POLL).await;
            continue;
        }
        output::data(&String::from_utf8_lossy(&result.stdout))?;
        ensure!(result.status.success(), "cannot apply all of {}:\n{}", path.display(), complaint.trim_end());
        return Ok(());
    }
}

/// A path as a shell reads it.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
