//! Does what `docs/tutorial.md` says: makes the edit of each `diff` block, and runs each `console` block.

use crate::harness::*;
use bylaw::sandbox::Process;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Those that only read, and so are run again until the operator has caught up.
const PATIENT: [&str; 3] = ["kubectl get", "bylaw status", "bylaw diff"];

struct Reader {
    folder: tempfile::TempDir,
    /// The folders of the programs.
    path: String,
    kubeconfig: PathBuf,
    dev: Option<Process>,
}

/// In what the page shows, `...` stands for any text, and on a line of its own for any lines.
fn shows(page: &str, output: &str) -> Result<(), String> {
    let lines = page.lines().map(|line| match line {
        "..." => "(?:.*\n)*".into(),
        line => regex::escape(line).replace(r"\.\.\.", ".*") + "\n",
    });
    let pattern = Regex::new(&format!("^{}\n?$", lines.collect::<String>())).unwrap();
    let is_same = pattern.is_match(&format!("{}\n", output.trim_end()));
    is_same.then_some(()).ok_or_else(|| format!("the page shows:\n{page}\nthe command printed:\n{output}"))
}

impl Reader {
    fn edit(&self, block: &str) {
        let (header, lines) = block.split_once('\n').unwrap();
        let path = self.folder.path().join(header.strip_prefix("--- ").unwrap());
        let without =
            |sign| lines.lines().filter(|it| !it.starts_with(sign)).map(|it| format!("{}\n", &it[1..])).collect();
        let (text, before, after): (String, String, String) =
            (fs::read_to_string(&path).unwrap(), without('+'), without('-'));
        assert_eq!(text.matches(&before).count(), 1, "the place of this edit is not clear:\n{block}");
        fs::write(path, text.replace(&before, &after)).unwrap();
    }

    fn shell(&self, command: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {command} 2>&1")]).current_dir(self.folder.path());
        shell.env("PATH", &self.path).env("KUBECONFIG", &self.kubeconfig).env("NO_COLOR", "1");
        shell.env("KUBECACHEDIR", self.folder.path().join(".kubectl"));
        shell
    }

    fn run(&mut self, command: &str, page: &str) {
        if command.starts_with("bylaw dev") {
            return self.start_dev(command, page);
        }
        let attempt = || shows(page, &String::from_utf8_lossy(&self.shell(command).output().unwrap().stdout));
        match PATIENT.iter().any(|start| command.starts_with(start)) {
            true => eventually(command, attempt),
            false => attempt().unwrap_or_else(|difference| panic!("{command}\n{difference}")),
        }
    }

    fn start_dev(&mut self, command: &str, page: &str) {
        let log = self.folder.path().join(".dev.log");
        self.dev = Some(Process(self.shell(command).stdout(File::create(&log).unwrap()).spawn().unwrap()));
        let output = eventually(command, || {
            let output = fs::read_to_string(&log).unwrap();
            shows(&format!("{page}...\n"), &output).map(|()| output)
        });
        let mut lines = output.lines().map(str::trim).skip_while(|line| !line.starts_with("export KUBECONFIG="));
        self.kubeconfig = lines.next().unwrap().split_once('=').unwrap().1.trim_matches('\'').into();
        let kubectl = lines.next().unwrap().strip_suffix(" get all").unwrap().trim_matches('\'');
        self.path = format!("{}:{}", Path::new(kubectl).parent().unwrap().display(), self.path);
    }
}

#[test]
fn the_tutorial_leads_from_nothing_to_an_operator_that_is_changed_live() {
    let bylaw = Path::new(env!("CARGO_BIN_EXE_bylaw")).parent().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}:{}", bylaw.display(), std::env::var("PATH").unwrap());
    let mut reader = Reader { kubeconfig: folder.path().join(".no-cluster"), folder, path, dev: None };
    let page = fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("diff", edit) => reader.edit(edit),
            ("console", session) => {
                for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                    let (command, output) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    reader.run(command, output);
                }
            }
            (language, _) => panic!("a reader cannot follow a block of {language:?}"),
        }
    }

    let mut dev = reader.dev.expect("the tutorial runs bylaw dev");
    kill_process(Pid::from_child(&dev.0), Signal::INT).unwrap();
    assert!(eventually("dev to stop", || dev.0.try_wait().unwrap().ok_or_else(String::new)).success());
    assert!(!reader.kubeconfig.exists());
}
