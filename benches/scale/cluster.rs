//! A fresh control plane with no controllers, and a bare client for it.

use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bylaw::sandbox::{self, Access, Options, Sandbox};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use kube::api::WatchEvent;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::report::Progress;

/// As many as bylaw's default `--max-concurrent-reconciles`.
const WORKERS: usize = 16;
/// How long anything may show no progress.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const OPERATOR: &str = "operator";

/// One request.
pub struct Call(pub Method, pub String, pub Value);

pub struct Cluster {
    admin: kube::Client,
    runtime: Runtime,
    pub sandbox: Sandbox,
    /// Of the user whose requests are audited.
    pub kubeconfig: PathBuf,
}

/// The path of a collection in the namespace `default`.
pub fn collection(api_version: &str, plural: &str) -> String {
    format!("/{}/{api_version}/namespaces/default/{plural}", if api_version == "v1" { "api" } else { "apis" })
}

async fn send(client: &kube::Client, Call(method, path, body): Call) -> Result<String> {
    let content = match method {
        Method::PATCH if path.contains("fieldManager=") => "application/apply-patch+yaml",
        Method::PATCH => "application/merge-patch+json",
        _ => "application/json",
    };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = http::Request::builder().method(&method).uri(&path).header("content-type", content).body(body)?;
    client.request_text(request).await.with_context(|| format!("{method} {path}"))
}

impl Cluster {
    pub fn start(setup: &[PathBuf]) -> Result<Cluster> {
        let options = Options { controllers: Vec::new(), stand_in_node: false, audit: true, ..Options::default() };
        let sandbox = Sandbox::start(options)?;
        for file in setup {
            let output = sandbox.kubectl().args(["apply", "--server-side", "-f"]).arg(file).output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let admin = runtime.block_on(sandbox::client(&sandbox.kubeconfig()))?;
        let cluster = Cluster { admin, runtime, kubeconfig: sandbox.add_user(OPERATOR, Access::Everything)?, sandbox };
        cluster.wait_for("/api/v1/namespaces/default")?;
        Ok(cluster)
    }

    pub fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.runtime.block_on(send(&self.admin, Call(method, path.into(), body)))?)?)
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.call(Method::GET, path, Value::Null)?["items"].take())?)
    }

    pub fn wait_for(&self, path: &str) -> Result<()> {
        let began = Instant::now();
        while let Err(error) = self.call(Method::GET, path, Value::Null) {
            ensure!(began.elapsed() < PATIENCE, "{error:#}");
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Does `count` jobs, several at once, each a series of requests.
    pub fn in_parallel(&self, what: &str, count: usize, job: impl Fn(usize) -> Vec<Call>) -> Result<()> {
        self.in_parallel_by(&self.admin, what, count, job)
    }

    /// The same as the operator's user, so that the API server does as much for each request.
    pub fn as_operator(&self, what: &str, count: usize, job: impl Fn(usize) -> Vec<Call>) -> Result<()> {
        self.in_parallel_by(&self.runtime.block_on(sandbox::client(&self.kubeconfig))?, what, count, job)
    }

    fn in_parallel_by(
        &self,
        client: &kube::Client,
        what: &str,
        count: usize,
        job: impl Fn(usize) -> Vec<Call>,
    ) -> Result<()> {
        let mut progress = Progress::new(what, count);
        let jobs = stream::iter(0..count).map(job).map(|calls| async move {
            for call in calls {
                send(client, call).await?;
            }
            anyhow::Ok(())
        });
        let done =
            jobs.buffer_unordered(WORKERS).enumerate().map(|(done, result)| result.map(|()| progress.set(done + 1)));
        self.runtime.block_on(done.try_collect())
    }

    pub fn create_all(&self, path: &str, count: usize, object: impl Fn(usize) -> Value) -> Result<()> {
        let what = format!("creating {}", path.rsplit('/').next().unwrap_or_default());
        self.in_parallel(&what, count, |index| vec![Call(Method::POST, path.into(), object(index))])
    }

    /// Milliseconds from sending `call` to its own answer, and to a watch showing the object as `reached` wants it.
    pub fn time(&self, call: Call, collection: &str, name: &str, reached: impl Fn(&Value) -> bool) -> Result<[f64; 2]> {
        let path = format!("{collection}?watch=1&resourceVersion=0&fieldSelector=metadata.name={name}");
        let timed = async {
            let mut events = pin!(self.admin.request_events(http::Request::get(path).body(Vec::new())?).await?);
            // The watch has taken the open connection, and making another is no part of the delay.
            send(&self.admin, Call(Method::GET, "/version".into(), Value::Null)).await?;
            let began = Instant::now();
            send(&self.admin, call).await?;
            let answered = began.elapsed();
            while let Some(event) = events.try_next().await? {
                if matches!(&event, WatchEvent::Added(object) | WatchEvent::Modified(object) if reached(object)) {
                    return Ok([answered, began.elapsed()].map(|time| time.as_secs_f64() * 1000.0));
                }
            }
            bail!("the watch of {name} ended")
        };
        let limited = async { tokio::time::timeout(10 * PATIENCE, timed).await };
        self.runtime.block_on(limited).with_context(|| format!("waiting for {name}"))?
    }
}

pub fn named(name: String) -> Value {
    json!({"metadata": {"name": name}})
}
