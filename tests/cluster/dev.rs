//! `bylaw dev`, from its first line to Ctrl-C. Finding its processes needs Linux.

use crate::fixtures::edit;
use crate::harness::*;
use bylaw::sandbox::{Process, Programs};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const USERS_KUBECONFIG: &str = "this is the user's own kubeconfig, and would not parse";

/// `bylaw dev` in a home of its own, which holds a copy of the shipped rules.
struct Dev {
    process: Process,
    home: TempDir,
    kubectl: PathBuf,
}

impl Dev {
    fn start(arguments: &[&str]) -> Self {
        let home = tempfile::Builder::new().prefix("a home ").tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        [".kube", "tmp", "programs", "rules"].iter().for_each(|folder| fs::create_dir(at(folder)).unwrap());
        fs::write(at(".kube/config"), USERS_KUBECONFIG).unwrap();
        fs::write(at("typo.yaml"), "{apiVersion: v1, kind: ConfigMop, metadata: {name: a}}").unwrap();
        for rule in fs::read_dir(repository("rules")).unwrap().map(Result::unwrap).filter(|it| it.path().is_file()) {
            fs::copy(rule.path(), at("rules").join(rule.file_name())).unwrap();
        }
        let Programs { etcd, api_server, controller_manager, kubectl } = Programs::find_or_install().unwrap();
        for program in [&etcd, &api_server, &controller_manager, &kubectl] {
            std::os::unix::fs::symlink(program, at("programs").join(program.file_name().unwrap())).unwrap();
        }
        let log = File::create(at("log")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        command.arg("dev").args(arguments).current_dir(&home).stdout(log.try_clone().unwrap()).stderr(log);
        command.env_clear().env("HOME", home.path()).env("TMPDIR", at("tmp")).env("KUBEBUILDER_ASSETS", at("programs"));
        command.env("KUBECONFIG", at(".kube/config")).env("WATCH_NAMESPACE", "elsewhere");
        // A group of its own, as a terminal gives it.
        Self { process: Process(command.process_group(0).spawn().unwrap()), home, kubectl }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap()
    }

    #[track_caller]
    fn prints(&self, parts: &[&str]) -> String {
        eventually(&format!("a line with {parts:?}"), || {
            let log = self.log();
            log.lines().find(|line| parts.iter().all(|part| line.contains(part))).map(String::from).ok_or(log.clone())
        })
    }

    /// kubectl in a shell that has run the printed `export`.
    fn kubectl(&self, arguments: &str) -> String {
        let script = format!("{}; \"$0\" {arguments}", self.prints(&["export KUBECONFIG="]));
        let cache = self.home.path().join("kubectl-cache");
        succeed(Command::new("/bin/sh").args(["-ec", &script]).arg(&self.kubectl).env("KUBECACHEDIR", cache))
    }

    /// All that it started works in or below its home.
    fn processes(&self) -> Vec<PathBuf> {
        let home = self.home.path().canonicalize().unwrap();
        let is_ours = |process: &Path| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&home));
        fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(|path| is_ours(path)).collect()
    }

    fn has_left_nothing(&self) -> bool {
        self.processes().is_empty() && fs::read_dir(self.home.path().join("tmp")).unwrap().next().is_none()
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("it to exit", || self.process.0.try_wait().unwrap().ok_or_else(String::new)).code()
    }
}

#[test]
fn dev_shows_the_examples_turning_ready_follows_an_edit_and_leaves_nothing_after_ctrl_c() {
    let mut dev = Dev::start(&["--apply", "typo.yaml", "--apply", repository("examples").to_str().unwrap()]);
    dev.prints(&["stand-in node", "No container runs"]);
    dev.prints(&["ConfigMop"]);
    for parent in ["demo-sample", "example-mackerel", "memcached-sample", "ochacafe-sample", "start-sample"] {
        dev.prints(&[parent, "Ready"]);
    }
    dev.kubectl("wait demoes,mackerels,memcacheds,ochacaves,starts --all --for=condition=Ready --timeout=90s");

    let rule = dev.home.path().join("rules/demo.yaml");
    fs::write(&rule, edit(&fs::read_to_string(&rule).unwrap(), "{port: 80}", "{port: 81}")).unwrap();
    dev.kubectl("wait service/demo-sample --for='jsonpath={.spec.ports[0].port}=81' --timeout=90s");

    assert!(dev.processes().len() >= 5, "{:?}", dev.processes());
    kill_process_group(Pid::from_child(&dev.process.0), Signal::INT).unwrap();
    assert_eq!(dev.exit_code(), Some(0), "{}", dev.log());
    assert!(dev.has_left_nothing(), "{:?}", dev.processes());
    let kube = dev.home.path().join(".kube");
    assert_eq!(fs::read_to_string(kube.join("config")).unwrap(), USERS_KUBECONFIG);
    assert_eq!(fs::read_dir(kube).unwrap().count(), 1);
}

#[test]
fn dev_stands_in_for_the_controller_of_a_network_with_its_crds_or_without() {
    let file = |name: &str| repository(&format!("examples/network/{name}.yaml")).to_str().unwrap().to_owned();
    let (rule, stand_in, parent) = (file("rule"), file("stand-in"), file("prod"));
    // The VPC's alone, and after the parent.
    let crd = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    fs::write(&crd, fs::read_to_string(file("crds")).unwrap().split("---").next().unwrap()).unwrap();
    let crd = crd.path().to_str().unwrap();
    let dev = Dev::start(&["--rules", &rule, "--stand-in", &stand_in, "--apply", &parent, "--apply", crd]);
    dev.prints(&["Subnet", "a CRD that takes any fields"]);
    dev.prints(&["Network default/prod"]);
    dev.kubectl("wait network/prod --for=condition=Ready --timeout=90s");
    assert_says(&dev.kubectl("get vpcs"), &["ID", "vpc-"]);

    dev.kubectl(r#"patch network/prod --type=merge --patch='{"spec": {"ports": [22], "zones": {"b": null}}}'"#);
    dev.kubectl("wait securitygroup/prod --for='jsonpath={.status.observedGeneration}=2' --timeout=90s");
    dev.kubectl("wait subnet/prod-b --for=delete --timeout=90s");
    assert_says(&dev.kubectl("get vpc/prod --output=yaml"), &["stand-in.bylaw.dev/deletion-delay"]);
    dev.kubectl("delete network/prod --timeout=90s");
    assert_eq!(dev.kubectl("get vpcs,subnets,securitygroups --output=name"), "");
    assert!(!dev.log().contains("error"), "{}", dev.log());
}

#[test]
fn dev_leaves_nothing_when_it_is_killed_while_starting() {
    let dev = Dev::start(&[]);
    until("etcd and the API server", || dev.processes().len() >= 5);
    kill_process(Pid::from_child(&dev.process.0), Signal::KILL).unwrap();
    until("nothing to be left", || dev.has_left_nothing());
}

#[test]
fn dev_refuses_a_missing_path_before_it_starts_anything() {
    for flag in ["--rules", "--apply"] {
        let mut dev = Dev::start(&[flag, "absent"]);
        assert_eq!(dev.exit_code(), Some(1));
        assert!(dev.log().contains("absent") && !dev.log().contains("Starting"), "{}", dev.log());
    }
}
