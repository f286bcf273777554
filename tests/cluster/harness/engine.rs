//! `bylaw run` as a child process: its log, its endpoints, and its requests as the API server saw them.

use super::proxy::Proxy;
use super::wait::{WHILE, eventually, until};
use super::world::{User, World, next_number};
use bylaw::sandbox::{Access, Process, Request};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

impl World {
    /// Starts an engine on this world's rules and waits until it is ready.
    #[track_caller]
    pub fn run(&self) -> Engine {
        self.engine().start()
    }

    pub fn engine(&self) -> Launch<'_> {
        let user = self.user(Access::Everything);
        Launch { world: self, command: self.bylaw("run"), kubeconfig: user.kubeconfig.clone(), user }
    }
}

/// An engine that is yet to start.
pub struct Launch<'a> {
    world: &'a World,
    command: Command,
    user: User,
    kubeconfig: PathBuf,
}

impl Launch<'_> {
    /// More arguments, split at spaces.
    pub fn args(mut self, arguments: &str) -> Self {
        self.command.args(self.world.fill(arguments).split_whitespace());
        self
    }

    pub fn rules(mut self, path: impl AsRef<OsStr>) -> Self {
        self.command.arg("--rules").arg(path);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, self.world.fill(value));
        self
    }

    pub fn user(self, user: &User) -> Self {
        Self { user: user.clone(), kubeconfig: user.kubeconfig.clone(), ..self }
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        self.user(&proxy.user).kubeconfig(proxy.kubeconfig.clone())
    }

    pub fn kubeconfig(self, kubeconfig: PathBuf) -> Self {
        Self { kubeconfig, ..self }
    }

    /// Starts it and waits for `/readyz`.
    #[track_caller]
    pub fn start(self) -> Engine {
        let mut engine = self.spawn();
        until("the engine to be ready", || {
            assert!(engine.is_running(), "the engine stopped");
            engine.probe("/readyz") == Some(200)
        });
        engine
    }

    /// Starts it and waits for nothing.
    pub fn spawn(mut self) -> Engine {
        let (metrics, probes) = (free_address(), free_address());
        let log = self.world.folder.join(format!("engine-{}.log", next_number()));
        let file = File::create(&log).unwrap();
        self.command
            .env("KUBECONFIG", &self.kubeconfig)
            .args([format!("--metrics-bind-address={metrics}"), format!("--health-probe-bind-address={probes}")])
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        Engine { process: self.world.sandbox.spawn(&mut self.command).unwrap(), user: self.user, log, metrics, probes }
    }
}

/// Below the range that the system hands out, so that nothing takes it before the engine does.
fn free_address() -> SocketAddr {
    let first = std::process::id() as usize * 2003;
    let ports = std::iter::repeat_with(|| 10_000 + ((first + next_number()) % 20_000) as u16);
    let mut addresses = ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    // Not a trial listener, which could linger in another test's child between its fork and its exec.
    addresses.find(|address| TcpStream::connect(address).is_err()).unwrap()
}

/// Dropping it is `kill -9`. A failing test prints its log.
pub struct Engine {
    pub user: User,
    process: Process,
    log: PathBuf,
    metrics: SocketAddr,
    probes: SocketAddr,
}

impl Engine {
    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.0.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        eventually("the engine to exit", || self.process.0.try_wait().unwrap().ok_or_else(String::new))
    }

    /// Sends SIGTERM and expects a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit().code(), Some(0));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// How many lines of the log hold this text.
    pub fn logged(&self, text: &str) -> usize {
        self.log().lines().filter(|line| line.contains(text)).count()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        until(&format!("{text:?} in the log"), || self.logged(text) > 0);
    }

    /// Makes a change to the rules, and waits for one more line of the log with this text.
    #[track_caller]
    pub fn after_logging(&self, text: &str, change: impl FnOnce()) {
        let before = self.logged(text);
        change();
        until(&format!("another {text:?} in the log"), || self.logged(text) > before);
    }

    /// Makes a change to the rules, and waits until it is loaded.
    #[track_caller]
    pub fn reload(&self, change: impl FnOnce()) {
        self.after_logging("rule loaded", change);
    }

    /// Makes a change to the rules' files that may leave every rule as it is, and waits until they are read.
    #[track_caller]
    pub fn reread(&self, change: impl FnOnce()) {
        let before = self.metric("bylaw_reloads_total", &[]);
        change();
        until("the files to be read", || self.metric("bylaw_reloads_total", &[]) > before);
    }

    /// The status code, or none if nothing listens.
    pub fn probe(&self, path: &str) -> Option<u16> {
        fetch(self.probes, path).map(|(code, _)| code)
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        eventually("the metrics", || fetch(self.metrics, "/metrics").ok_or_else(String::new)).1
    }

    /// The sum of a metric over the series that have each of these labels, such as `result="ok"`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let metrics = self.metrics();
        let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let chosen = series.filter(|line| labels.iter().all(|label| line.contains(label)));
        chosen.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Resident memory in KiB.
    pub fn memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("this test needs Linux");
        let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    /// Its writes to one resource, such as `deployments` or `widgets/status`, refused ones included.
    pub fn writes_to(&self, resource: &str) -> Vec<Request> {
        self.user.writes().into_iter().filter(|write| write.resource == resource).collect()
    }

    /// Waits for a pause with no request and no parent to plan, and returns how many requests it has made.
    #[track_caller]
    pub fn settle(&self) -> usize {
        let is_busy = || self.metrics().lines().any(|line| line.starts_with("bylaw_queue_") && !line.ends_with(" 0"));
        eventually("the engine to fall silent", || {
            let before = self.user.requests().len();
            // The pause is counted in looks, since by the clock a stalled machine would pass for a silent engine.
            let is_silent = (0..5).all(|_| {
                std::thread::sleep(WHILE / 10);
                !is_busy() && self.work_since(before).is_empty()
            });
            is_silent.then_some(before).ok_or_else(|| format!("{:#?}", self.user.requests().last()))
        })
    }

    /// The requests after the first `count`, without watches, which an idle engine renews too.
    fn work_since(&self, count: usize) -> Vec<Request> {
        self.user.requests().into_iter().skip(count).filter(|request| request.verb != "watch").collect()
    }

    /// Fails unless it falls silent and stays so.
    #[track_caller]
    pub fn assert_quiet(&self) {
        let settled = self.settle();
        std::thread::sleep(WHILE);
        let later = self.work_since(settled);
        assert!(later.is_empty(), "an idle engine made requests: {later:#?}");
    }

    /// The writes that follow a change, once they have ended.
    #[track_caller]
    pub fn writes_after(&self, change: impl FnOnce()) -> Vec<Request> {
        let before = self.settle();
        change();
        self.settle();
        self.user.requests().into_iter().skip(before).filter(Request::is_write).collect()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the log of {} ends:\n{}",
                self.user.name,
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
    }
}

fn fetch(address: SocketAddr, path: &str) -> Option<(u16, String)> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(10 * WHILE));
    let mut response = config.build().new_agent().get(format!("http://{address}{path}")).call().ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
}
