//! What a user types: kubectl in one namespace, and the bylaw command.

use std::process::Command;

use serde_json::Value;

use crate::images;
use crate::node::NODE;
use crate::shell::{attempt, eventually, feed, stdout_of};

/// A namespace of the test's own. What is in it is printed if the test fails.
pub struct Namespace(pub &'static str);

impl Namespace {
    pub fn create(name: &'static str) -> Self {
        stdout_of(NODE.sandbox.kubectl().args(["create", "namespace", name]));
        Self(name)
    }

    /// kubectl with these arguments, split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = NODE.sandbox.kubectl();
        command.args(["--namespace", self.0]).args(arguments.split(' '));
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        stdout_of(&mut self.command(arguments))
    }

    /// Tries again while the server does not serve a new kind yet.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        eventually(|| attempt(&mut self.command("apply -f -"), yaml.as_bytes()));
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap()
    }

    /// Waits until kubectl's JSONPath gives this text.
    #[track_caller]
    pub fn wait_for(&self, what: &str, path: &str, expected: &str) {
        eventually(|| {
            let found = attempt(self.command(&format!("get {what} -o")).arg(format!("jsonpath={{{path}}}")), b"")?;
            if found == expected { Ok(()) } else { Err(format!("{path} of {what} is {found:?}, not {expected:?}")) }
        });
    }

    #[track_caller]
    pub fn wait_until_ready(&self, parent: &str) {
        self.kubectl(&format!("wait --for=condition=Ready --timeout=240s {parent}"));
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for listing in ["get all,pvc -o wide", "get events --sort-by=.lastTimestamp"] {
                eprintln!("{}", attempt(&mut self.command(listing), b"").unwrap_or_else(|failure| failure));
            }
        }
    }
}

/// `bylaw manifests ... | kubectl apply -f -`
#[track_caller]
pub fn install(arguments: &[&str]) {
    let mut bylaw = Command::new(env!("CARGO_BIN_EXE_bylaw"));
    let manifests = stdout_of(bylaw.args(["manifests", "--image", images::BYLAW]).args(arguments));
    feed(NODE.sandbox.kubectl().args(["apply", "-f", "-"]), manifests);
}
