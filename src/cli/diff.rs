//! `bylaw diff`: what the rules on disk would change on the cluster.

use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::connection::ConnectionArgs;
use super::diff_view as view;
use super::output::{self, Format};
use super::rules::RulesArg;
use super::variables::VariablesArg;
use crate::cluster::Client;
use crate::inspect::Mirror;
use crate::inspect::diff::{self, Explained, Forecast, Setting};
use crate::plan::Operator;

/// Show what the rules would change on the cluster; it writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw diff
  bylaw diff --rules rules/memcached.yaml --env MEMCACHED_IMAGE=memcached:1.7
  bylaw diff --context staging -n shop -o json

Exit status: 0 no differences, 1 differences or an error.")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Only the parents in this namespace
    #[arg(short, long, value_parser = super::names::label)]
    namespace: Option<String>,
    #[command(flatten)]
    variables: VariablesArg,
    /// JSON lists every change of every parent
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = self.rules.load()?;
        let operators = set.rules.iter().map(|rule| self.variables.operator(rule.clone()));
        let operators = operators.collect::<Result<Vec<_>, _>>()?;
        let explained = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mirror = Mirror::listing(Client::connect(&self.connection.connection()).await?);
            let namespace = self.namespace.as_deref().unwrap_or_default();
            forecast_all(&Setting { mirror: &mirror, rules: &set.rules, namespace }, &operators).await
        })?;
        let forecasts: Vec<&Forecast> = explained.iter().map(|it| &it.forecast).collect();
        match self.output {
            Format::Text => output::report(&view::forecasts(&explained))?,
            Format::Json => output::data(&format!("{:#}\n", json!({"rules": forecasts})))?,
        }
        Ok(output::exit_status(forecasts.into_iter().any(Forecast::has_differences)))
    }
}

async fn forecast_all(setting: &Setting<'_>, operators: &[Operator]) -> Result<Vec<Explained>> {
    // It is drawn only on a terminal.
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template("{msg} {bar:20} {pos} of {len} parents")?);
    let mut forecasts = Vec::new();
    for operator in operators {
        bar.update(|state| state.set_pos(0));
        bar.set_message(operator.rule.name.clone());
        let progress = |done: usize, all: usize| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        };
        forecasts.push(diff::forecast_with_causes(setting, operator, progress).await?);
    }
    Ok(forecasts)
}
