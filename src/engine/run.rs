//! The engine's life, from its start to a signal.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::leader::Candidate;
use super::metrics::Metrics;
use super::queue::Queue;
use super::reload::Reloader;
use super::roster::Roster;
use super::server::{self, OPEN_METRICS, PLAIN};
use super::watches::Watches;
use super::{Engine, Options, Task, workers};
use crate::cluster::{Client, ConnectError, Fence};
use crate::rule::RuleSet;

/// How long plans under way may go on after a signal. One that is cut short is safe, and is made again.
const DRAIN: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}, or 0 for none")]
    Listen { address: String, flag: &'static str, cause: io::Error },
    #[error("cannot start")]
    Start(#[from] io::Error),
}

/// Serves `set`, which was read from the options' rules, until SIGTERM or SIGINT.
pub fn run(options: Options, set: RuleSet) -> Result<(), RunError> {
    // Plans are short and mostly wait for the server, so one thread serves them for the least CPU and memory.
    // A thread for a slow rule or a reload gets as much stack as this one has.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let result = runtime.block_on(serve(options, set));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, set: RuleSet) -> Result<(), RunError> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let starting = Arc::new(());
    let readiness = Arc::downgrade(&starting);
    let metrics = listen(&options.metrics_address, "--metrics-bind-address").await?;
    let probes = listen(&options.probe_address, "--health-probe-bind-address").await?;
    let probe = move |path: &str| match path {
        "/readyz" if readiness.strong_count() > 0 => {
            Some((StatusCode::SERVICE_UNAVAILABLE, PLAIN, "starting\n".into()))
        }
        "/readyz" | "/healthz" => Some((StatusCode::OK, PLAIN, "ok\n".into())),
        _ => None,
    };
    let _probes = probes.map(|listener| Task::spawn(server::serve(listener, probe)));
    let client = tokio::select! {
        () = signalled() => return Ok(()),
        client = Client::connect(&options.connection) => client?,
    };

    let fence = Fence::default();
    let engine = Arc::new(Engine::new(options, client, &fence));
    let scraped = engine.clone();
    let scrape = move |path: &str| (path == "/metrics").then(|| (StatusCode::OK, OPEN_METRICS, scraped.scrape()));
    let _metrics = metrics.map(|listener| Task::spawn(server::serve(listener, scrape)));
    let mut candidate = engine.options.election.as_ref().map(|election| Candidate::new(&engine, election, fence));
    let roster = Roster::start(engine.clone(), &set, starting);
    let campaign = async {
        match &mut candidate {
            Some(candidate) => candidate.campaign(&engine).await,
            None => std::future::pending().await,
        }
    };
    let drained = async {
        signalled().await;
        tracing::info!("stopping");
        engine.queue.close();
        let idle = async {
            while engine.queue.running() > 0 && *engine.leading.borrow() {
                sleep(DRAIN / 100).await;
            }
        };
        let _ = timeout(DRAIN, idle).await;
    };
    let (worker, reloader) = (engine.clone(), Reloader::new(&engine.options.rules, set));
    let tasks = [Task::spawn(async move { workers::work(&worker).await }), Task::spawn(roster.follow(reloader))];
    tokio::select! {
        () = drained => drop(tasks),
        () = campaign => {}
    }
    if let Some(candidate) = &mut candidate {
        candidate.resign().await;
    }
    Ok(())
}

async fn listen(address: &Option<String>, flag: &'static str) -> Result<Option<TcpListener>, RunError> {
    let Some(address) = address else { return Ok(None) };
    server::bind(address).await.map(Some).map_err(|cause| RunError::Listen { address: address.clone(), flag, cause })
}

impl Engine {
    fn new(options: Options, client: Client, fence: &Fence) -> Engine {
        let queue = Arc::new(Queue::new(options.workers));
        let is_alone = options.election.is_none();
        Engine {
            client: if is_alone { client.clone() } else { client.behind(fence.clone()) },
            watches: Watches::new(client.clone(), queue.clone()),
            unfenced: client,
            leading: watch::Sender::new(is_alone),
            queue,
            served: Mutex::default(),
            troubles: Mutex::default(),
            metrics: Metrics::new(),
            options,
        }
    }
}
