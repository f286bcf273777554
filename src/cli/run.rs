//! `bylaw run`: the operator.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::connection::{ConnectionArgs, duration};
use super::names::label;
use super::output;
use super::rules::RulesArg;
use crate::engine::{self, Election, Options, Pod, Stop};
use crate::object::is_dns_subdomain;
use crate::plan::Operator;

/// Run the rules as an operator, and reload them as they change
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw run --rules rules
  bylaw run --rules /rules --leader-elect --namespace team-a,team-b --log-format json")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Serve only these namespaces, separated by commas; all when empty
    #[arg(short, long, env = "WATCH_NAMESPACE", value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
    /// Serve only the parents labelled bylaw.dev/shard=KEY; without it, only the unlabelled
    #[arg(long, value_name = "KEY", value_parser = label)]
    shard: Option<String>,
    /// How many parents are planned at once; a rule can always have one
    #[arg(long, value_name = "COUNT", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    max_concurrent_reconciles: u16,
    /// Neither read nor write CRDs, as when OLM or an administrator installs them
    #[arg(long)]
    skip_crds: bool,
    /// Write only while holding a Lease, so that replicas can stand by
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_elect: bool,
    /// The Lease's namespace [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAME", value_parser = label)]
    leader_election_namespace: Option<String>,
    /// The Lease's name [default: bylaw, or bylaw-KEY for a shard]
    #[arg(long, value_name = "NAME", value_parser = lease)]
    leader_election_id: Option<String>,
    /// How long a standby waits for a silent leader, which stops writing after two thirds of it
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    leader_elect_lease_duration: Duration,
    /// Where /metrics is served; 0 turns it off
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    metrics_bind_address: String,
    /// Where /healthz and /readyz are served; 0 turns them off
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    health_probe_bind_address: String,
    /// Logs go to standard error
    #[arg(long, value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
    /// error, warn, info or debug, which shows every request
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn lease(text: &str) -> Result<String, &'static str> {
    is_dns_subdomain(text).then(|| text.into()).ok_or("give lower-case letters, digits, `-` and `.`")
}

fn namespace(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Ok(String::new()) } else { label(text.trim()) }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = self.rules.read();
        let unset: Vec<_> = set.rules.iter().filter_map(|rule| Operator::from_env(rule.clone()).err()).collect();
        if unset.len() == set.rules.len() {
            self.rules.load()?;
            unset.iter().for_each(output::diagnostic);
            bail!("no rule in {} can run", self.rules);
        }
        self.start_logging();
        let roots = self.rules.paths.clone();
        Ok(match engine::run_until_stopped(self.options(), roots, set)? {
            Stop::Signal => ExitCode::SUCCESS,
            Stop::Failure(_) => ExitCode::FAILURE,
        })
    }

    fn start_logging(&self) {
        // The libraries' logs may show what is sent and received, Secrets among it.
        let only_ours = Targets::new().with_target("bylaw", self.log_level);
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let layer =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let registry = tracing_subscriber::registry().with(only_ours);
        match self.log_format {
            LogFormat::Text => registry.with(layer.with_ansi(colour)).init(),
            LogFormat::Json => registry.with(engine::json_layer(layer)).init(),
        }
    }

    fn options(self) -> Options {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let address = |text: String| (text != "0").then_some(text);
        let mut namespaces: Vec<String> = self.namespace.into_iter().filter(|name| !name.is_empty()).collect();
        namespaces.sort();
        namespaces.dedup();
        let default_id = self.shard.as_ref().map_or("bylaw".into(), |shard| format!("bylaw-{shard}"));
        Options {
            connection: self.connection.connection(),
            rules: self.rules.paths.into_iter().next().unwrap_or_default(),
            namespaces,
            shard: self.shard,
            workers: self.max_concurrent_reconciles.into(),
            skip_crds: self.skip_crds,
            election: self.leader_elect.then(|| Election {
                namespace: self.leader_election_namespace,
                id: self.leader_election_id.unwrap_or(default_id),
                lease_duration: self.leader_elect_lease_duration,
            }),
            metrics_address: address(self.metrics_bind_address),
            probe_address: address(self.health_probe_bind_address),
            pod: variable("POD_NAME").map(|name| Pod {
                name,
                namespace: variable("POD_NAMESPACE"),
                uid: variable("POD_UID"),
            }),
        }
    }
}
