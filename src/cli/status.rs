//! `bylaw status`: parents and children as a tree, once or as they change.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::connection::ConnectionArgs;
use super::output::{self, Format};
use super::paint::{CAUTION, FAINT, paint};
use super::status_view as view;
use crate::cluster::Client;
use crate::inspect::Mirror;
use crate::inspect::status::{self, Overview, Question, Timed};
use crate::object::{Failure, FailureKind};

/// Changes come in bursts, and what lies between two of them is not worth a line.
const SETTLE: Duration = Duration::from_millis(300);
/// A failed discovery is told by no watch.
const RETRY: Duration = Duration::from_secs(10);

/// Show parents and their children as a tree, with health
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw status
  bylaw status postgres/orders -n shop
  bylaw status -A --watch
  bylaw status -A -o json | jq '.parents[] | select(.state != \"Ready\")'")]
pub struct Args {
    /// Only this kind, or this parent
    #[arg(value_name = "KIND[/NAME]")]
    subject: Option<String>,
    /// Instead of the context's namespace
    #[arg(short, long, value_parser = super::names::label)]
    namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Go on, and print each change
    #[arg(short, long)]
    watch: bool,
    /// With --watch, JSON is one line for each change
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let client = Client::connect(&self.connection.connection()).await?;
            let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
            let (kind, name) = self.subject.as_deref().map(|it| it.split_once('/').unwrap_or((it, ""))).unzip();
            let question = Question {
                kind,
                name: name.filter(|name| !name.is_empty()),
                namespace: if self.all_namespaces { "" } else { namespace },
                cluster_scoped: self.namespace.is_none() || kind.is_some(),
            };
            match self.watch {
                true => self.follow(&Mirror::following(client.clone()), &question).await?,
                false => self.show(&Mirror::listing(client.clone()), &question).await?,
            }
            Ok(ExitCode::SUCCESS)
        })
    }

    async fn show(&self, mirror: &Mirror, question: &Question<'_>) -> Result<()> {
        let survey = status::overview(mirror, question).await?;
        survey.gaps.iter().for_each(|gap| warn(gap));
        let place = match question.namespace {
            "" => "on the cluster".into(),
            namespace => format!("in the namespace {namespace}; -A looks in all"),
        };
        match (self.output, &self.subject) {
            (_, Some(subject)) if question.name.is_some() && survey.parents.is_empty() => {
                bail!("there is no parent {subject} {place}")
            }
            (Format::Json, _) => output::data(&format!("{:#}\n", json!(survey)))?,
            _ if survey.parents.is_empty() => output::note(&format!("There are no parents {place}.")),
            _ => output::report(&view::survey(&survey))?,
        }
        Ok(())
    }

    /// Only adds lines, each batch in one write, so it can share a terminal with logs and be piped.
    async fn follow(&self, mirror: &Mirror, question: &Question<'_>) -> Result<()> {
        let (mut shown, mut warned) = (Overview::default(), Vec::new());
        let is_passing = |failure: &Failure| failure.kind == FailureKind::Transient;
        let mut latest = match status::overview(mirror, question).await {
            Err(error) if !error.downcast_ref().is_some_and(is_passing) => return Err(error),
            first => first,
        };
        let mut took = Duration::ZERO;
        loop {
            let warnings =
                latest.as_ref().map_or_else(|error| vec![format!("{error:#}")], |it: &Overview| it.gaps.clone());
            warnings.iter().filter(|warning| !warned.contains(*warning)).for_each(|warning| warn(warning));
            warned = warnings;
            if let Ok(survey) = latest {
                if !output::report_while_read(&self.changes(&shown, &survey))? {
                    return Ok(());
                }
                shown = survey;
            }
            let _ = timeout(RETRY, mirror.changed()).await;
            sleep(SETTLE.max(4 * took)).await;
            let began = Instant::now();
            latest = status::overview(mirror, question).await;
            took = began.elapsed().min(RETRY / 4);
        }
    }

    fn changes(&self, old: &Overview, new: &Overview) -> String {
        let now = Timestamp::now();
        let line = |mut event: serde_json::Value, text: String| match self.output {
            Format::Json => {
                event["time"] = format!("{now:.0}").into();
                format!("{event}\n")
            }
            Format::Text => {
                let time = now.strftime("%H:%M:%S").to_string();
                format!("{} {}\n", paint(FAINT, &time), text.trim_end().replace('\n', "\n         "))
            }
        };
        let key = |parent: &Timed| (parent.title(), parent.api_version.clone());
        let mut earlier: BTreeMap<_, _> = old.parents.iter().map(|parent| (key(parent), parent)).collect();
        let mut text = String::new();
        for parent in &new.parents {
            let before = earlier.remove(&key(parent));
            if before != Some(parent) {
                text += &line(json!({"parent": parent}), view::tree(parent, before));
            }
        }
        text.extend(earlier.values().map(|parent| line(json!({"parent": parent, "gone": true}), view::gone(parent))));
        for rollout in new.rollouts.iter().filter(|rollout| !old.rollouts.contains(rollout)) {
            text += &line(json!({"rollout": rollout}), view::rollout(rollout));
        }
        for rollout in old.rollouts.iter().filter(|old| new.rollouts.iter().all(|new| new.rule != old.rule)) {
            text += &line(json!({"rollout": rollout, "gone": true}), view::rollout_ended(rollout));
        }
        text
    }
}

fn warn(text: &str) {
    output::note(&format!("{} {text}", paint(CAUTION, "warning:")));
}
