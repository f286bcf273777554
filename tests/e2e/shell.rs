//! Runs programs, and waits for what they report.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(240);

/// The program's output, or all that it said if it failed.
pub fn attempt(command: &mut Command, input: &[u8]) -> Result<String, String> {
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn())
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A program that fails before it has read its input is reported by its status.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(format!("{command:?} failed: {stdout}{}", String::from_utf8_lossy(&output.stderr)))
    }
}

#[track_caller]
pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> String {
    attempt(command, input.as_ref()).unwrap_or_else(|failure| panic!("{failure}"))
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    feed(command, "")
}

/// Tries until it succeeds. When patience ends, the last failure is the test's.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Ok(value) => return value,
            Err(failure) if Instant::now() > deadline => panic!("after {PATIENCE:?}: {failure}"),
            Err(_) => std::thread::sleep(Duration::from_millis(500)),
        }
    }
}
