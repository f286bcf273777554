//! The one-node cluster: the sandbox's control plane, with containerd, a kubelet, a scheduler, a proxy and DNS.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use bylaw::sandbox::{Options, Process, Sandbox};
use serde_json::json;

use crate::images;
use crate::shell::{attempt, eventually, feed, stdout_of};

pub const NODE_NAME: &str = "e2e-node";
/// The node's address on the pods' bridge. The API server and DNS answer there.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
const POD_RANGE: &str = "10.200.0.0/24";
const BRIDGE: &str = "pods";

/// Shared by the tests and never dropped: it ends with the process namespace that `tests/e2e/run` makes.
pub static NODE: LazyLock<Node> = LazyLock::new(Node::start);

pub struct Node {
    pub sandbox: Sandbox,
    pub folder: PathBuf,
    processes: Vec<Process>,
}

impl Node {
    fn start() -> Self {
        let folder = std::env::var_os("BYLAW_E2E_DIR")
            .expect("these tests change the network and the mounts: run them with tests/e2e/run, which isolates them");
        prepare_network();
        let options = Options { audit: true, stand_in_node: false, address: ADDRESS.into(), ..Options::default() };
        let mut node = Self { sandbox: Sandbox::start(options).unwrap(), folder: folder.into(), processes: Vec::new() };
        node.start_containerd();
        node.start_kubelet();
        node.start_services();
        let ready = ["wait", "--for=condition=Ready", "--timeout=5s", "node", NODE_NAME];
        eventually(|| attempt(node.sandbox.kubectl().args(ready), b""));
        // An engine that starts before the proxy has made the API's Service answer would end, and be restarted.
        let address =
            stdout_of(node.sandbox.kubectl().args("get service kubernetes -o jsonpath={.spec.clusterIP}".split(' ')));
        let api = SocketAddr::new(address.parse().unwrap(), 443);
        eventually(|| TcpStream::connect_timeout(&api, Duration::from_secs(2)).map_err(|error| error.to_string()));
        node
    }

    pub fn ctr(&self) -> Command {
        let mut command = Command::new("ctr");
        command.args(["--namespace", "k8s.io"]);
        command
    }

    fn start_containerd(&mut self) {
        let network = json!({
            "cniVersion": "1.0.0",
            "name": "e2e",
            "plugins": [{
                "type": "bridge",
                "bridge": BRIDGE,
                "isDefaultGateway": true,
                "ipam": {"type": "host-local", "subnet": POD_RANGE},
            }],
        });
        self.write("cni/e2e.conflist", &network.to_string());
        // Control groups, AppArmor and the OOM score are left alone, so that this runs inside a container too.
        let settings = format!(
            r#"version = 2
            root = {root:?}
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = {sandbox:?}
            disable_cgroup = true
            disable_apparmor = true
            restrict_oom_score_adj = true
            [plugins."io.containerd.grpc.v1.cri".cni]
            bin_dir = "/usr/lib/cni"
            conf_dir = {cni:?}"#,
            root = self.folder.join("containerd"),
            sandbox = images::STAND_IN,
            cni = self.folder.join("cni"),
        );
        let settings = self.write("containerd.toml", &settings);
        self.launch("containerd", Command::new("containerd").arg("--config").arg(settings));
        eventually(|| attempt(self.ctr().arg("version"), b""));
        for image in images::all() {
            feed(self.ctr().args(["images", "import", "-"]), image.archive());
        }
    }

    fn start_kubelet(&mut self) {
        self.shield_kernel_settings();
        // A volume that the kubelet mounts must reach the container.
        stdout_of(Command::new("mount").args(["--make-rshared", "/"]));
        let settings = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            // Nothing outside the network namespace can reach it.
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            // How soon a changed ConfigMap reaches a pod; a minute by default.
            "syncFrequency": "3s",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "failCgroupV1": false,
            "failSwapOn": false,
            // An image that was collected from a full disk could not be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
        });
        let settings = self.write("kubelet.json", &settings.to_string());
        let flags = [format!("--hostname-override={NODE_NAME}"), format!("--node-ip={ADDRESS}")];
        self.launch("kubelet", self.kubernetes("kubelet").arg("--config").arg(settings).args(flags));
        self.launch("scheduler", self.kubernetes("kube-scheduler").args(["--leader-elect=false", "--secure-port=0"]));
    }

    /// The kubelet writes these machine-wide settings. Here it writes to files mounted over them.
    fn shield_kernel_settings(&self) {
        let settings = "vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
            kernel/keys/root_maxkeys kernel/keys/root_maxbytes";
        for name in settings.split_whitespace() {
            let real = Path::new("/proc/sys").join(name);
            if let Ok(value) = fs::read_to_string(&real) {
                stdout_of(
                    Command::new("mount").arg("--bind").arg(self.write(&format!("sys/{name}"), &value)).arg(real),
                );
            }
        }
    }

    /// Makes Services answer at their addresses and under their names.
    fn start_services(&mut self) {
        let flags = [format!("--hostname-override={NODE_NAME}"), format!("--cluster-cidr={POD_RANGE}")];
        let unprivileged = ["--conntrack-max-per-core=0", "--oom-score-adj=0"];
        // Without masquerading, replies between pods on the bridge need the kernel's `br_netfilter`.
        self.launch("proxy", self.kubernetes("kube-proxy").args(flags).args(unprivileged).arg("--masquerade-all"));

        let hosts = self.folder.join("hosts");
        fs::create_dir(&hosts).unwrap();
        let record = r#"jsonpath={.spec.clusterIP} {.metadata.name}.{.metadata.namespace}.svc.cluster.local{"\n"}"#;
        let publish = r#""$0" --kubeconfig "$1" --cache-dir .cache get services --all-namespaces --watch --output "$2" |
            while read -r address name; do echo "$address $name" >"$name"; done"#;
        let mut publisher = Command::new("sh");
        publisher.args(["-c", publish]).arg(&self.sandbox.programs().kubectl).arg(self.sandbox.kubeconfig());
        self.launch("hosts", publisher.arg(record).current_dir(&hosts));
        let flags = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"];
        self.launch("dns", Command::new("dnsmasq").args(flags).arg(format!("--hostsdir={}", hosts.display())));
    }

    fn kubernetes(&self, program: &str) -> Command {
        let mut command = Command::new(self.sandbox.programs().api_server.with_file_name(program));
        command.arg("--kubeconfig").arg(self.sandbox.kubeconfig());
        command
    }

    fn launch(&mut self, name: &str, command: &mut Command) {
        let log = File::create(self.folder.join(format!("{name}.log"))).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.processes.push(self.sandbox.spawn(command).unwrap());
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }
}

fn prepare_network() {
    // The last route lets a connection to a Service get as far as the proxy's rules.
    let steps = format!(
        "link set lo up
         link add {BRIDGE} address 02:00:00:00:00:01 up type bridge
         address add {ADDRESS}/24 dev {BRIDGE}
         route add 10.96.0.0/16 dev {BRIDGE}\n"
    );
    feed(Command::new("ip").args(["-batch", "-"]), steps);
}
