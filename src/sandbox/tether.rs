//! Ties processes and a folder to the life of this process, even if it is killed.
//!
//! Two small shells wait on a chain of pipes that starts here. However this process ends, the kernel closes the first
//! pipe. The first shell then kills the process group that it leads, which closes the second pipe, and the second
//! shell removes the folder. Neither is in the terminal's process group, so Ctrl-C reaches only this process.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct Tether {
    killer: Child,
    sweeper: Child,
}

impl Tether {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut killer = shell("read _; kill -s KILL 0").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let killed = killer.stdout.take().expect("its output is piped");
        // A program that is still dying can add a file while the folder is being removed.
        let sweep = r#"read _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;
        let sweeper = shell(sweep).arg(folder).stdin(killed).stdout(Stdio::null()).spawn()?;
        Ok(Self { killer, sweeper })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Process> {
        command.process_group(self.killer.id().cast_signed()).spawn().map(Process)
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.killer.wait();
        let _ = self.sweeper.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "bylaw-sandbox"]).env("PATH", system_path()).process_group(0).stderr(Stdio::null());
    command
}

fn system_path() -> std::ffi::OsString {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    path
}

/// A child process that is killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
