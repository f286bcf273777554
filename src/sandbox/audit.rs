//! Reads the API server's audit log: a count of one user's requests that does not rely on that user.

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

/// Records everyone but the control plane itself and `admin`.
pub const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, users: [admin, 'system:apiserver', 'system:anonymous']}
  - {level: Metadata}
";

/// One answered request. A watch counts once, when it opens.
#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural, with any subresource: `demoes/status`. Empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    /// Why it failed.
    pub message: String,
    pub received: Timestamp,
}

impl Request {
    /// Whether it asked for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }
}

/// Follows the log for one user.
pub struct Audit {
    log: BufReader<File>,
    line: String,
    user: String,
    requests: Vec<Request>,
}

impl Audit {
    pub(super) fn follow(log: &Path, user: &str) -> Result<Self> {
        let mut file = File::open(log).context("this sandbox keeps no audit log")?;
        file.seek(SeekFrom::End(0))?;
        let user = format!(r#""user":{{"username":"{user}""#);
        Ok(Self { log: BufReader::new(file), line: String::new(), user, requests: Vec::new() })
    }

    /// The user's requests since following began, in the order in which they were answered.
    pub fn requests(&mut self) -> Result<&[Request]> {
        // A line that is still being written stays in `self.line` for the next call.
        while self.log.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            if self.line.starts_with('{') && self.line.contains(&self.user) {
                let entry: Entry = serde_json::from_str(&self.line).context("reading the audit log")?;
                self.requests.extend(entry.into_request());
            }
            self.line.clear();
        }
        Ok(&self.requests)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    #[serde(default)]
    object_ref: Target,
    #[serde(default)]
    response_status: Answer,
    request_received_timestamp: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    resource: String,
    subresource: Option<String>,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    code: u16,
    message: String,
}

impl Entry {
    fn into_request(self) -> Option<Request> {
        let counted = if self.verb == "watch" { "ResponseStarted" } else { "ResponseComplete" };
        let Target { resource, subresource, namespace, name } = self.object_ref;
        (self.stage == counted).then(|| Request {
            verb: self.verb,
            resource: subresource.map_or(resource.clone(), |subresource| format!("{resource}/{subresource}")),
            namespace,
            name,
            uri: self.uri,
            code: self.response_status.code,
            message: self.response_status.message,
            received: self.request_received_timestamp,
        })
    }
}
