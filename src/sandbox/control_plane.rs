//! Starts and stops etcd, kube-apiserver and kube-controller-manager.

use super::audit::{self, Audit};
use super::authority::{Access, Authority};
use super::node::{self, Node};
use super::programs::Programs;
use super::releases;
use super::snapshot::EtcdSnapshot;
use super::tether::{Process, Tether};
use anyhow::{Context, Result, bail};
use rcgen::KeyPair;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use ureq::tls::{Certificate, RootCerts};

const START_LIMIT: Duration = Duration::from_secs(180);
const SERVICE_RANGE: &str = "10.96.0.0/16";
/// The address of the `kubernetes` Service: the first of [`SERVICE_RANGE`].
const SERVICE_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 96, 0, 1));

#[derive(Clone, Debug)]
pub struct Options {
    /// kube-controller-manager's `--controllers`. With none, it is not started.
    pub controllers: Vec<String>,
    /// Keep the log that [`Sandbox::audit`] reads.
    pub audit: bool,
    /// Report pods as running, without containers.
    pub stand_in_node: bool,
    /// Where the API server listens. etcd is always on loopback.
    pub address: IpAddr,
}

impl Default for Options {
    fn default() -> Self {
        Self { controllers: vec!["*".into()], audit: false, stand_in_node: true, address: Ipv4Addr::LOCALHOST.into() }
    }
}

/// A running control plane. Dropping it stops it and removes its files.
pub struct Sandbox {
    // Fields are dropped in this order.
    node: Mutex<Option<Node>>,
    processes: Mutex<Vec<(PathBuf, Process)>>,
    tether: Tether,
    folder: PathBuf,
    programs: Programs,
    options: Options,
    authority: Authority,
    etcd: SocketAddr,
    etcd_peer: SocketAddr,
    api: SocketAddr,
}

impl Sandbox {
    /// Installs the programs if they are missing, and returns once the API server is ready.
    pub fn start(options: Options) -> Result<Self> {
        let programs = Programs::find_or_install()?;
        let mut attempts = 1..3;
        loop {
            match Self::start_once(programs.clone(), options.clone()) {
                // A port is free when chosen, but another process can take it before it is used.
                Err(error) if error.to_string().contains("address already in use") && attempts.next().is_some() => {}
                result => return result,
            }
        }
    }

    fn start_once(programs: Programs, options: Options) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("bylaw-sandbox-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        let tether = Tether::new(folder.path()).context("cannot start /bin/sh")?;
        let loopback = Ipv4Addr::LOCALHOST.into();
        let [etcd, etcd_peer, api] = free_ports([loopback, loopback, options.address])?;
        let sandbox = Self {
            node: Mutex::default(),
            processes: Mutex::default(),
            tether,
            folder: folder.keep(),
            programs,
            options,
            authority: Authority::new()?,
            etcd,
            etcd_peer,
            api,
        };
        sandbox.write_files()?;
        sandbox.start_programs()?;
        Ok(sandbox)
    }

    fn start_programs(&self) -> Result<()> {
        self.start_etcd()?;
        self.start_api_server()?;
        if !self.options.controllers.is_empty() {
            self.start_controllers()?;
        }
        if self.options.stand_in_node {
            *self.node() = Some(Node::start(self.kubeconfig())?);
        }
        Ok(())
    }

    /// The private folder with the keys (`ca.crt`), each program's log and the data. It goes with the sandbox.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn programs(&self) -> &Programs {
        &self.programs
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.api)
    }

    /// The kubeconfig of `admin`, who may do everything and is not audited.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    /// Makes a user and returns the path of its kubeconfig.
    pub fn add_user(&self, name: &str, access: Access) -> Result<PathBuf> {
        // A service account's name has colons, which separate the files in `KUBECONFIG`.
        let path = self.folder.join(format!("{}.kubeconfig", name.replace(':', "-")));
        fs::write(&path, self.authority.kubeconfig(&self.url(), name, access)?.to_string())?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(path)
    }

    /// Follows a user's requests from now on.
    pub fn audit(&self, user: &str) -> Result<Audit> {
        Audit::follow(&self.folder.join("audit.log"), user)
    }

    /// kubectl as `admin`, with none of the user's own settings or caches.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(&self.programs.kubectl);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.folder.join("kubectl-cache"))
            .env("KUBERC", "off");
        command
    }

    /// Starts another process that must not outlive the sandbox.
    pub fn spawn(&self, command: &mut Command) -> Result<Process> {
        self.tether.spawn(command).with_context(|| format!("cannot start {}", command.get_program().display()))
    }

    /// Kills the API server and returns once a new one is ready at the same address, with the same data.
    pub fn restart_api_server(&self) -> Result<()> {
        self.processes().retain(|(program, _)| *program != self.programs.api_server);
        self.start_api_server()
    }

    /// Copies etcd's data. etcd is held still meanwhile, and no connection breaks.
    pub fn snapshot_etcd(&self) -> Result<EtcdSnapshot> {
        let processes = self.processes();
        let (_, etcd) = processes.iter().find(|(it, _)| *it == self.programs.etcd).context("etcd is not running")?;
        let pid = Pid::from_child(&etcd.0);
        kill_process(pid, Signal::STOP)?;
        let stopped = waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let snapshot = EtcdSnapshot::of(&self.folder.join("etcd"), &self.folder);
        kill_process(pid, Signal::CONT)?;
        stopped?;
        snapshot.context("cannot copy etcd's data")
    }

    /// Stops the whole control plane, and returns once it is ready again with a snapshot's data and revision.
    pub fn restore_etcd(&self, snapshot: &EtcdSnapshot) -> Result<()> {
        self.node().take();
        self.processes().clear();
        snapshot.replace(&self.folder.join("etcd")).context("cannot replace etcd's data")?;
        self.start_programs()
    }

    /// Fails, with the end of its log, if one of the programs has stopped.
    pub fn check(&self) -> Result<()> {
        for (program, process) in self.processes().iter_mut() {
            if let Some(status) = process.0.try_wait()? {
                bail!("{} stopped ({status}):\n{}", program.display(), self.end_of_log(program));
            }
        }
        Ok(())
    }

    fn write_files(&self) -> Result<()> {
        let server = self.authority.server(&[self.options.address, SERVICE_ADDRESS])?;
        let accounts = KeyPair::generate()?;
        for (name, text) in [
            ("ca.crt", self.authority.certificate()),
            ("server.crt", server.certificate),
            ("server.key", server.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("audit.yaml", audit::POLICY.into()),
        ] {
            fs::write(self.folder.join(name), text)?;
        }
        self.add_user("admin", Access::Everything).map(drop)
    }

    fn start_etcd(&self) -> Result<()> {
        let flags = format!(
            "--data-dir=etcd --listen-client-urls=http://{0} --advertise-client-urls=http://{0} \
             --listen-peer-urls=http://{1}",
            self.etcd, self.etcd_peer
        );
        // As variables, since an etcd that does not know one only warns. Old versions cannot be asked for a watch's
        // progress, and without reports of it, a watch that names no resourceVersion times out.
        let tuning = [("ETCD_UNSAFE_NO_FSYNC", "true"), ("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "1s")];
        self.launch(&self.programs.etcd, &flags, &tuning)
    }

    fn start_api_server(&self) -> Result<()> {
        let (address, port, etcd) = (self.api.ip(), self.api.port(), self.etcd);
        // Endpoints may not be loopback addresses.
        let endpoints = if address.is_loopback() { "none" } else { "lease" };
        let mut flags = format!(
            "--etcd-servers=http://{etcd} --bind-address={address} --advertise-address={address} --secure-port={port} \
             --endpoint-reconciler-type={endpoints} --service-cluster-ip-range={SERVICE_RANGE} \
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt \
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.pub \
             --service-account-signing-key-file=accounts.key --authorization-mode=RBAC --allow-privileged \
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
             --kubelet-preferred-address-types=InternalIP"
        );
        if self.options.audit {
            flags += " --audit-policy-file=audit.yaml --audit-log-path=audit.log --audit-log-maxsize=100000";
        }
        self.launch(&self.programs.api_server, &flags, &[])?;
        self.wait_until_ready()
    }

    fn start_controllers(&self) -> Result<()> {
        let replaced = if self.options.stand_in_node { node::REPLACED_CONTROLLERS } else { &[] };
        // The first mention of a controller wins.
        let off = replaced.iter().map(|name| format!("-{name}"));
        let controllers = off.chain(self.options.controllers.iter().cloned()).collect::<Vec<_>>().join(",");
        let flags = format!(
            "--kubeconfig=admin.kubeconfig --controllers={controllers} --leader-elect=false --secure-port=0 \
             --service-account-private-key-file=accounts.key --root-ca-file=ca.crt --flex-volume-plugin-dir=volumes \
             --kube-api-qps=500 --kube-api-burst=1000"
        );
        self.launch(&self.programs.controller_manager, &flags, &[])
    }

    /// Flags name files relative to the folder, so none holds a space.
    fn launch(&self, program: &Path, flags: &str, env: &[(&str, &str)]) -> Result<()> {
        let log = File::create(self.log_of(program))?;
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).current_dir(&self.folder).env_clear().envs(env.iter().copied());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let process = self.spawn(&mut command)?;
        self.processes().push((program.to_owned(), process));
        Ok(())
    }

    fn wait_until_ready(&self) -> Result<()> {
        let authority = Certificate::from_pem(self.authority.certificate().as_bytes())?;
        let agent = ureq::Agent::config_builder()
            .tls_config(releases::trusting(RootCerts::new_with_certs(&[authority])))
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(10)))
            .build()
            .new_agent();
        let deadline = Instant::now() + START_LIMIT;
        while let Err(error) = agent.get(format!("{}/readyz", self.url())).call() {
            self.check()?;
            if Instant::now() > deadline {
                let log = self.end_of_log(&self.programs.api_server);
                bail!("the API server was not ready after {} s ({error}):\n{log}", START_LIMIT.as_secs());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn processes(&self) -> MutexGuard<'_, Vec<(PathBuf, Process)>> {
        self.processes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn node(&self) -> MutexGuard<'_, Option<Node>> {
        self.node.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn log_of(&self, program: &Path) -> PathBuf {
        self.folder.join(program.file_name().unwrap_or_default()).with_extension("log")
    }

    fn end_of_log(&self, program: &Path) -> String {
        let log = fs::read_to_string(self.log_of(program)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }
}

fn free_ports<const N: usize>(addresses: [IpAddr; N]) -> Result<[SocketAddr; N]> {
    let mut ports = addresses.map(|address| SocketAddr::new(address, 0));
    // Holding each until all are chosen keeps them distinct.
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind(*port).with_context(|| format!("cannot listen on {}", port.ip()))?;
        *port = listener.local_addr()?;
        held.push(listener);
    }
    Ok(ports)
}
