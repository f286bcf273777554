//! The engine's life: its parts are put together, and run until a signal or the failure of an essential task.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::activate::Activator;
use super::controller::Controllers;
use super::coverage::Coverage;
use super::crds::CrdPolicy;
use super::dispatch::Dispatcher;
use super::election::{self, Elector};
use super::events::PodEvents;
use super::exporter::Exporter;
use super::leadership::{Leadership, Role};
use super::metrics::Metrics;
use super::options::Options;
use super::queue::Queue;
use super::readiness::Starting;
use super::reconcile::Reconciler;
use super::reload::Reloader;
use super::retire::Retirer;
use super::rule_errors::RuleErrors;
use super::rules::RuleManager;
use super::server;
use super::supervisor::{Supervisor, TaskFailure, essential};
use super::watches::Watches;
use crate::cluster::{Client, ConnectError, Fence, Manner};
use crate::rule::{RuleSet, footprint};

/// How long reconciles under way may go on after a signal. One that is cut short is safe, and is made again.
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

/// Why an engine that had started stopped.
pub(crate) enum Stop {
    Signal,
    /// It has been logged.
    Failure(TaskFailure),
}

/// Serves `set`, which was read from the options' rules, until SIGTERM or SIGINT.
///
/// If a task that the engine needs fails, that is the source of a [`RunError::Start`].
pub fn run(options: Options, set: RuleSet) -> Result<(), RunError> {
    let roots = vec![options.rules.clone()];
    match run_until_stopped(options, roots, set)? {
        Stop::Signal => Ok(()),
        Stop::Failure(failure) => Err(io::Error::other(failure).into()),
    }
}

/// `roots` are all the folders and files that `set` was read from, and stand in for the one of the options.
pub(crate) fn run_until_stopped(options: Options, roots: Vec<PathBuf>, set: RuleSet) -> Result<Stop, RunError> {
    // Plans are short and mostly wait for the server, so one thread serves them for the least CPU and memory.
    // A thread for a slow rule or a reload gets as much stack as this one has.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let result = runtime.block_on(serve(options, roots, set));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, roots: Vec<PathBuf>, set: RuleSet) -> Result<Stop, RunError> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    // The servers answer from before the connection until after the Lease is released.
    let (mut servers, mut workers, starting) = (Supervisor::default(), Supervisor::default(), Starting::default());
    let metrics = listen(&options.metrics_address, "--metrics-bind-address").await?;
    if let Some(listener) = listen(&options.probe_address, "--health-probe-bind-address").await? {
        servers.spawn("probe server", server::serve_probes(listener, starting.readiness()));
    }
    let client = tokio::select! {
        () = signalled() => return Ok(Stop::Signal),
        failure = servers.failure() => return Ok(Stop::Failure(failure)),
        client = Client::connect(&options.connection) => client?,
    };
    if let Some(warning) = client.age_warning() {
        tracing::warn!("{warning}");
    }

    let leadership = Leadership::new(if options.election.is_some() { Role::Standby } else { Role::Leader });
    let (fence, queue) = (Fence::default(), Arc::new(Queue::new(options.workers)));
    let mut election = options.election.as_ref().map(|election| {
        let lease = election::lease(client.clone(), election, options.pod.as_ref());
        (Elector::new(lease.name.clone(), lease.duration, fence.clone(), leadership.clone()), lease)
    });
    let reloader = Reloader::start(roots, set).await;
    let Parts { rules, dispatcher, exporter } = assemble(&options, client, fence, &leadership, &queue, &reloader);
    if let Some(listener) = metrics {
        servers.spawn("metrics server", server::serve_metrics(listener, move || exporter.scrape()));
    }
    workers.spawn("dispatcher", dispatcher.run());
    workers.spawn("reloader", rules.follow(reloader, starting));

    let campaign = async {
        match &mut election {
            Some((elector, lease)) => elector.campaign(lease).await,
            None => std::future::pending().await,
        }
    };
    let drained = async {
        signalled().await;
        drain(&queue, &leadership).await;
    };
    let stop = tokio::select! {
        () = drained => Stop::Signal,
        failure = essential("leader election", campaign) => Stop::Failure(failure),
        failure = workers.failure() => Stop::Failure(failure),
        failure = servers.failure() => Stop::Failure(failure),
    };
    drop(workers);
    if let Some((elector, lease)) = &mut election {
        elector.resign(lease).await;
    }
    Ok(stop)
}

async fn listen(address: &Option<String>, flag: &'static str) -> Result<Option<TcpListener>, RunError> {
    let Some(address) = address else { return Ok(None) };
    server::bind(address).await.map(Some).map_err(|cause| RunError::Listen { address: address.clone(), flag, cause })
}

/// Starts no more reconciles, and gives those under way a moment to end.
async fn drain(queue: &Queue, leadership: &Leadership) {
    tracing::info!("stopping");
    queue.close();
    let idle = async {
        while queue.running() > 0 && leadership.is_leader() {
            sleep(DRAIN / 100).await;
        }
    };
    let _ = timeout(DRAIN, idle).await;
}

/// The parts that get a task each.
struct Parts {
    rules: RuleManager,
    dispatcher: Dispatcher,
    exporter: Exporter,
}

fn assemble(
    options: &Options,
    unfenced: Client,
    fence: Fence,
    leadership: &Leadership,
    queue: &Arc<Queue>,
    reloader: &Reloader,
) -> Parts {
    let client = if options.election.is_some() { unfenced.behind(fence) } else { unfenced.clone() };
    let client = client.in_manner(Manner::Persistent);
    let only = Some(options.namespaces.clone()).filter(|namespaces| !namespaces.is_empty());
    let coverage = Arc::new(Coverage::new(only, options.shard.clone()));
    let watches = Arc::new(Watches::new(client.clone(), coverage.clone(), queue.clone()));
    let controllers = Arc::new(Controllers::new(queue.clone()));
    let reviewer = unfenced.dry_run();
    // A standby, too, sends Events on its own pod.
    let errors = Arc::new(RuleErrors::new(options.pod.as_ref().map(|pod| PodEvents::new(unfenced, pod))));
    let metrics = Arc::new(Metrics::new());

    let read_former = |root: &PathBuf| {
        footprint::read_former(root).unwrap_or_else(|error| {
            errors.report(format!("{} cannot be read: {error}", footprint::FORMER_FILE));
            Vec::new()
        })
    };
    let activator = Activator {
        client: client.clone(),
        reviewer,
        inherited: reloader.roots().iter().flat_map(read_former).collect(),
        leadership: leadership.clone(),
        crd_policy: if options.skip_crds { CrdPolicy::Skip } else { CrdPolicy::Install },
        watches: watches.clone(),
        queue: queue.clone(),
        controllers: controllers.clone(),
        errors: errors.clone(),
    };
    let retirer = Retirer {
        client: client.clone(),
        leadership: leadership.clone(),
        coverage,
        controllers: controllers.clone(),
        errors: errors.clone(),
        files: reloader.activity(),
    };
    let reconciler = Reconciler { client: client.clone(), watches, queue: queue.clone(), metrics: metrics.clone() };
    Parts {
        rules: RuleManager::new(activator, retirer, metrics.clone()),
        dispatcher: Dispatcher {
            leadership: leadership.clone(),
            queue: queue.clone(),
            controllers: controllers.clone(),
            reconciler: Arc::new(reconciler),
        },
        exporter: Exporter {
            metrics,
            client,
            leadership: leadership.clone(),
            queue: queue.clone(),
            controllers,
            errors,
        },
    }
}
