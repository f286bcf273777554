//! `bylaw dev`: runs rules on a throwaway local control plane.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use super::paint::count;
use super::rules::RulesArg;
use super::{dev_crds, dev_stand_in, output};
use crate::author::stand_in::{self, StandIn};
use crate::cluster::{Client, Connection};
use crate::kinds::{self, Kind};
use crate::rule::RuleSet;
use crate::sandbox::{Options, Process, Sandbox};
use crate::yaml::Diagnostics;

const POLL: Duration = Duration::from_millis(200);
/// After this, a CRD that is still missing is left for kubectl to report.
const CRD_LIMIT: Duration = Duration::from_secs(60);

/// Run rules on a throwaway local control plane
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw dev --rules rules --apply examples
  bylaw dev --stand-in stand-in.yaml    Give other controllers' objects their statuses")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Objects to apply at the start: a file, or a folder without its subfolders; repeat it for more
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,
    /// A file that says what statuses to give the objects of kinds whose controllers are not there
    #[arg(long, value_name = "FILE")]
    stand_in: Option<PathBuf>,
}

/// What takes the place of other controllers.
struct Foreign {
    crds: Vec<Value>,
    stand_ins: Vec<StandIn>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        // What cannot work is refused before the wait for a control plane. The engine reports the rest.
        let mut rules = self.rules.read();
        if rules.rules.is_empty() {
            rules = self.rules.load()?;
        }
        for path in &self.apply {
            path.metadata().with_context(|| format!("cannot apply {}", path.display()))?;
        }
        let foreign = self.foreign(&rules)?;

        output::note("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
        let sandbox = Sandbox::start(Options::default())?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            tokio::select! {
                biased;
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
                outcome = self.serve(&sandbox, &rules, &foreign) => outcome,
            }
        })?;
        drop(sandbox);
        output::note("\nThe control plane has stopped, and its data is gone.");
        Ok(ExitCode::SUCCESS)
    }

    fn foreign(&self, set: &RuleSet) -> Result<Foreign> {
        let mut crds = dev_crds::among(&self.apply, &set.rules);
        let Some(path) = &self.stand_in else { return Ok(Foreign { crds, stand_ins: Vec::new() }) };
        // Its kinds are checked against the rules, so none may be missing.
        if set.errors().next().is_some() {
            self.rules.load()?;
        }
        let (defined, mut found) = (Vec::from_iter(crds.iter().flat_map(dev_crds::kinds)), Diagnostics::default());
        let stand_ins = stand_in::read(path, &set.rules, &defined, &mut found);
        let mistakes = found.errors();
        found.into_sorted().iter().for_each(output::diagnostic);
        ensure!(mistakes == 0, "{} has {}", path.display(), count(mistakes, "mistake"));
        for it in stand_ins.iter().filter(|it| kinds::builtin(&it.kind).is_none()) {
            if !defined.iter().any(|kind| kind.same_as(&it.kind)) {
                output::note(&format!("{} gets a CRD that takes any fields, since --apply has none.", it.kind));
                crds.push(it.open_crd(&set.rules));
            }
        }
        Ok(Foreign { crds, stand_ins })
    }

    /// Ends only if something fails.
    async fn serve(&self, sandbox: &Sandbox, rules: &RuleSet, foreign: &Foreign) -> Result<()> {
        output::note(&format!(
            "A stand-in node reports pods as running and Jobs as finished. No container runs.\n\n\
             To look around from another terminal:\n\n  export KUBECONFIG={}\n  {} get all\n\n\
             Changes to {} take effect as you save them. Ctrl-C stops everything.\n",
            quoted(&sandbox.kubeconfig()),
            quoted(&sandbox.programs().kubectl),
            self.rules,
        ));
        let connection =
            Connection { kubeconfig: Some(sandbox.kubeconfig()), context: None, request_timeout: CRD_LIMIT };
        let client = Client::connect(&connection).await?;
        install(sandbox, &client, &foreign.crds).await.unwrap_or_else(|error| output::failure(&error));
        let mut run = bylaw(sandbox, "run --metrics-bind-address=0 --health-probe-bind-address=0")?;
        self.rules.paths.iter().for_each(|path| _ = run.arg("--rules").arg(path));
        let mut engine = sandbox.spawn(&mut run)?;
        let show = async {
            let own = rules.rules.iter().filter(|rule| rule.crd.is_some());
            wait_for_kinds(&client, own.map(|rule| rule.watch.kind.clone())).await;
            for path in &self.apply {
                // The cluster stays up, so that the mistake can be mended and applied by hand.
                apply(sandbox, path).await.unwrap_or_else(|error| output::failure(&error));
            }
            let _view = sandbox.spawn(&mut bylaw(sandbox, "status --all-namespaces --watch")?)?;
            std::future::pending().await
        };
        let stand_ins = join_all(foreign.stand_ins.iter().map(|it| dev_stand_in::serve(&client, it)));
        tokio::select! {
            outcome = show => outcome,
            _ = stand_ins, if !foreign.stand_ins.is_empty() => Ok(()),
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

async fn install(sandbox: &Sandbox, client: &Client, crds: &[Value]) -> Result<()> {
    if crds.is_empty() {
        return Ok(());
    }
    let file = sandbox.folder().join("crds.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string())?;
    let result = kubectl_apply(sandbox, &file).output().await.context("cannot start kubectl")?;
    ensure!(result.status.success(), "cannot install a CRD:\n{}", String::from_utf8_lossy(&result.stderr).trim_end());
    wait_for_kinds(client, crds.iter().flat_map(dev_crds::kinds)).await;
    Ok(())
}

async fn wait_for_kinds(client: &Client, kinds: impl Iterator<Item = Kind>) {
    let deadline = Instant::now() + CRD_LIMIT;
    for kind in kinds {
        while client.resource(&kind).await.is_err() && Instant::now() < deadline {
            client.forget(&kind);
            sleep(POLL).await;
        }
    }
}

fn kubectl_apply(sandbox: &Sandbox, path: &Path) -> tokio::process::Command {
    let mut kubectl = tokio::process::Command::from(sandbox.kubectl());
    // On the server, since a plain apply's first create of each new kind stalls for two seconds.
    kubectl.args(["apply", "--server-side", "--filename"]).arg(path).kill_on_drop(true);
    kubectl
}

async fn apply(sandbox: &Sandbox, path: &Path) -> Result<()> {
    let mut kubectl = kubectl_apply(sandbox, path);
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
