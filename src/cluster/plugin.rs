//! Running a kubeconfig's `exec` plugin.
//!
//! kube would run it twice for each credential, so that a person is asked twice, and panics on some tokens.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

/// The `status` of an ExecCredential.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issued {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

/// It blocks for as long as it takes a person to log in.
pub(super) fn run(exec: &ExecConfig) -> Result<Issued, String> {
    let program = exec.command.as_ref().ok_or("the user's `exec` has no command")?;
    let may_ask = exec.interactive_mode != Some(ExecInteractiveMode::Never);
    let is_interactive = may_ask && io::stdin().is_terminal();
    let mut info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential"});
    info["spec"] = json!({"interactive": is_interactive});
    if let Some(cluster) = &exec.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
    let mut command = Command::new(program);
    command.args(exec.args.iter().flatten()).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.envs(exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))));
    if is_interactive {
        command.stdin(Stdio::inherit());
    }
    // It may print where to log in, and then wait.
    if may_ask || io::stderr().is_terminal() {
        command.stderr(Stdio::inherit());
    }
    let printed = output(&mut command, exec.install_hint.as_deref().unwrap_or_default())?;
    let credential = serde_saphyr::from_slice::<ExecCredential>(&printed);
    let mut issued = credential.map_err(|_| "the credential plugin's output is no ExecCredential")?.status;
    for field in [&mut issued.token, &mut issued.client_certificate_data] {
        field.take_if(|text| text.is_empty());
    }
    if issued.token.is_none() && issued.client_certificate_data.is_none() {
        return Err(format!("the credential plugin {program} gave neither a token nor a certificate"));
    }
    Ok(issued)
}

/// An error shows neither the arguments nor the standard output, since both may hold a credential.
fn output(command: &mut Command, install_hint: &str) -> Result<Vec<u8>, String> {
    let plugin = format!("the credential plugin {}", command.get_program().display());
    let complaint = match command.output() {
        Ok(done) if done.status.success() => return Ok(done.stdout),
        Ok(done) => format!("{plugin} failed ({}) {}", done.status, String::from_utf8_lossy(&done.stderr)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => format!("{plugin} is not installed. {install_hint}"),
        Err(error) => format!("cannot start {plugin}: {error}"),
    };
    Err(Vec::from_iter(complaint.split_whitespace()).join(" ").trim_end_matches('.').into())
}
