//! `bylaw diff`: what the rules on disk would change on the cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::connection::ConnectionArgs;
use super::diff_view as view;
use super::input::{near_miss, read_objects};
use super::output::{self, Format};
use super::rules::RulesArg;
use super::variables::VariablesArg;
use crate::cluster::Client;
use crate::inspect::Mirror;
use crate::inspect::diff::{self, Explained, Forecast, Given, Setting};
use crate::kinds::Kind;
use crate::object::Name;
use crate::plan::Operator;
use crate::rule::RuleSet;
use crate::yaml::Diagnostic;

/// Show what the rules would change on the cluster; it writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw diff
  bylaw diff examples/demo.yaml    As if that file were applied too
  bylaw diff --rules rules/memcached.yaml --env MEMCACHED_IMAGE=memcached:1.7
  bylaw diff --context staging -n shop -o json

Exit status: 0 no differences, 1 differences or an error.")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Parents, and objects that rules look up, to be taken as applied; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the parents in this namespace; also that of the files' objects that name none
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
        let objects = self.objects(&set)?;
        let explained = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mirror = Mirror::listing(Client::connect(&self.connection.connection()).await?);
            let namespace = self.namespace.as_deref().unwrap_or_default();
            let setting = Setting { mirror: &mirror, rules: &set.rules, namespace };
            let home = self.namespace.as_deref().unwrap_or(mirror.client().default_namespace());
            forecast_all(&setting, &Given::new(&setting, home, objects).await?, &operators).await
        })?;
        let forecasts: Vec<&Forecast> = explained.iter().map(|it| &it.forecast).collect();
        match self.output {
            Format::Text => output::report(&view::forecasts(&explained))?,
            Format::Json => output::data(&format!("{:#}\n", json!({"rules": forecasts})))?,
        }
        Ok(output::exit_status(forecasts.into_iter().any(Forecast::has_differences)))
    }

    /// The objects in the files, of which at least one must matter to a rule.
    fn objects(&self, set: &RuleSet) -> Result<Vec<Value>> {
        let (mut objects, mut is_of_use) = (Vec::new(), self.files.is_empty());
        for node in self.files.iter().map(|path| read_objects(path)).collect::<Result<Vec<_>>>()?.iter().flatten() {
            let object = node.to_json();
            let (kind, name) = (Kind::of(&object), Name::of(&object));
            if !set.rules.iter().flat_map(|rule| rule.lookups()).any(|(_, it)| it.target.kind.same_as(&kind)) {
                near_miss(node, &object, &set.rules).iter().for_each(output::diagnostic);
            }
            if set.rules.iter().any(|rule| Given::concerns(rule, &kind)) {
                is_of_use = true;
                let unnamed = Diagnostic::error(&node.place, format!("this {} has no name", kind.name));
                ensure!(!name.name().is_empty(), unnamed.help("give it a `metadata.name`, as text"));
            }
            let is_elsewhere = |only: &String| !name.namespace().is_empty() && name.namespace() != only;
            if self.namespace.as_ref().is_some_and(is_elsewhere) && set.rules.iter().any(|rule| rule.serves(&kind)) {
                output::note(&format!(
                    "warning: {} {name} is not planned, since -n names another namespace",
                    kind.name
                ));
            }
            objects.push(object);
        }
        let kinds = Vec::from_iter(set.rules.iter().map(|rule| rule.watch.kind.to_string())).join(", ");
        ensure!(is_of_use, "the input has no parent and nothing that is looked up; the rules watch {kinds}");
        Ok(objects)
    }
}

async fn forecast_all(setting: &Setting<'_>, given: &Given, operators: &[Operator]) -> Result<Vec<Explained>> {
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
        forecasts.push(diff::forecast_with_causes(setting, given, operator, progress).await?);
    }
    Ok(forecasts)
}
