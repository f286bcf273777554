//! The operator as a process: what it asks of the API server, and what it costs.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bylaw::sandbox::{Audit, Process, Request};

use crate::Args;
use crate::cluster::{Cluster, OPERATOR, PATIENCE};
use crate::report::Progress;

/// Linux reports processor time in these, whatever its own clock.
const TICKS_PER_SECOND: f64 = 100.0;
const POLL: Duration = Duration::from_millis(50);

/// Dropping it kills it.
pub struct Operator {
    process: Process,
    audit: Audit,
    rules: PathBuf,
    log: PathBuf,
    metrics: SocketAddr,
    pub started: Instant,
    /// How many requests were looked through, and how many of those created a child.
    counted: (usize, usize),
}

impl Operator {
    /// Starts bylaw on these rules, or else the other operator.
    pub fn start(args: &Args, cluster: &Cluster, rules: &str) -> Result<Operator> {
        Operator::start_with(args, cluster, rules, &[])
    }

    /// The same, with more flags for bylaw.
    pub fn start_with(args: &Args, cluster: &Cluster, rules: &str, flags: &[&str]) -> Result<Operator> {
        let (folder, log) = (cluster.sandbox.folder().join("rules"), cluster.sandbox.folder().join("operator.log"));
        let file = folder.join("rules.yaml");
        fs::create_dir_all(&folder)?;
        fs::write(&file, rules)?;
        let metrics = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = Command::new(args.command.first().map_or(args.bylaw.as_os_str(), AsRef::as_ref));
        match args.command.split_first() {
            Some((_, arguments)) => command.args(arguments),
            None => command
                .args(["run", "--health-probe-bind-address=0", &format!("--metrics-bind-address={metrics}"), "--rules"])
                .arg(folder)
                .args(flags),
        };
        let output = File::create(&log)?;
        command.env("KUBECONFIG", &cluster.kubeconfig).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let (audit, started) = (cluster.sandbox.audit(OPERATOR)?, Instant::now());
        let process = cluster.sandbox.spawn(&mut command)?;
        Ok(Operator { process, audit, rules: file, log, metrics, started, counted: (0, 0) })
    }

    pub fn reload(&self, rules: &str) -> Result<()> {
        let draft = self.rules.with_file_name(".draft");
        fs::write(&draft, rules)?;
        Ok(fs::rename(draft, &self.rules)?)
    }

    /// All that it has asked for, watches included.
    pub fn audit(&mut self) -> Result<&[Request]> {
        if let Some(status) = self.process.0.try_wait()? {
            bail!("the operator stopped ({status}):\n{}", fs::read_to_string(&self.log)?);
        }
        self.audit.requests()
    }

    /// Its requests that `counts`, watches and leases aside.
    pub fn requests(&mut self, counts: impl Fn(&Request) -> bool) -> Result<usize> {
        Ok(self.audit()?.iter().filter(|it| it.verb != "watch" && it.resource != "leases" && counts(it)).count())
    }

    pub fn children_made(&mut self) -> Result<usize> {
        let (seen, made) = self.counted;
        let requests = self.audit()?;
        let is_child = |it: &&Request| ["deployments", "services", "configmaps", "secrets"].contains(&&*it.resource);
        let new = requests[seen..].iter().filter(is_child).filter(|it| it.code == 201 && it.is_write()).count();
        self.counted = (requests.len(), made + new);
        Ok(self.counted.1)
    }

    /// Waits until `done` reaches `total`, for as long as it keeps growing.
    pub fn wait(&mut self, what: &str, total: usize, done: impl Fn(&mut Operator) -> Result<usize>) -> Result<()> {
        let (mut progress, mut last) = (Progress::new(what, total), (0, Instant::now()));
        while last.0 < total {
            sleep(POLL);
            let now = done(self)?;
            last = if now == last.0 { last } else { (now, Instant::now()) };
            ensure!(last.1.elapsed() < PATIENCE, "{what} stopped at {now} of {total}");
            progress.set(now);
        }
        Ok(())
    }

    pub fn wait_for_children(&mut self, total: usize) -> Result<()> {
        self.wait("children", total, Operator::children_made)
    }

    /// Waits until it has started, and then for two seconds in which it neither asks nor computes. One that never
    /// rests gets a minute.
    pub fn settle(&mut self) -> Result<()> {
        self.wait("starting", 1, |operator| Ok(operator.audit()?.len()))?;
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let (requests, seconds) = (self.requests(|_| true)?, self.cpu_seconds()?);
            sleep(Duration::from_secs(2));
            if self.requests(|_| true)? == requests && self.cpu_seconds()? - seconds < 0.05 {
                break;
            }
        }
        Ok(())
    }

    fn read_proc(&self, file: &str) -> Result<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.process.0.id())).context("this benchmark needs Linux")
    }

    /// Of all its threads, also those that have ended.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.read_proc("stat")?;
        let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
    }

    pub fn pause_while_computing(&self) -> Result<()> {
        let (began, mut seconds) = (Instant::now(), f64::NAN);
        while std::mem::replace(&mut seconds, self.cpu_seconds()?) != seconds && began.elapsed() < PATIENCE {
            sleep(Duration::from_secs_f64(1.5 / TICKS_PER_SECOND));
        }
        Ok(())
    }

    pub fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.0.id()))?.count())
    }

    fn mib(&self, field: &str) -> Result<f64> {
        let status = self.read_proc("status")?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kib.context("the operator is gone")?.parse::<f64>()? / 1024.0)
    }

    pub fn peak_mib(&self) -> Result<f64> {
        self.mib("VmHWM:")
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.mib("VmRSS:")
    }

    /// By bylaw's own metric.
    pub fn reconciles(&self) -> Result<f64> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let text = agent.get(format!("http://{}/metrics", self.metrics)).call()?.body_mut().read_to_string()?;
        let series = text.lines().filter(|line| line.starts_with("bylaw_reconciles_total"));
        Ok(series.filter_map(|line| line.rsplit(' ').next()).map(str::parse::<f64>).sum::<Result<_, _>>()?)
    }
}
